# mgcv's estimates and 95% limits at each run's fresh rows. Called by wide_coverage.py.
suppressMessages({library(jsonlite); library(mgcv)})
options(warn = -1)
runs <- split(data <- read.csv("data.csv"), data$run)
fresh <- split(queries <- read.csv("fresh.csv"), queries$run)

# Medians for gaps, with an indicator from 20 gaps up. Levels of under 10 rows join the commonest.
filled <- function(frame, training) {
  for (name in setdiff(names(queries), "run")) {
    known <- training[[name]]
    if (is.numeric(known)) {
      if (sum(is.na(known)) >= 20) frame[[paste0(name, "_gap")]] <- 1 * is.na(frame[[name]])
      frame[[name]][is.na(frame[[name]])] <- median(known, na.rm = TRUE)
    } else {
      counts <- table(known)
      common <- names(counts)[counts >= 10]
      frame[[name]] <- factor(ifelse(frame[[name]] %in% common, frame[[name]], names(which.max(counts))), common)
    }
  }
  frame
}
term <- function(name, values) {
  if (is.numeric(values) && length(unique(values)) > 4) sprintf("s(%s, bs = 'cr')", name)
  else if (nlevels(values) > 8) sprintf("s(%s, bs = 're')", name)
  else name
}
by_mgcv <- function(run, rows) {
  training <- filled(run, run)
  columns <- setdiff(names(training), c("y", "run", "cluster"))
  model <- bam(reformulate(mapply(term, columns, training[columns]), "y"), binomial, training, discrete = TRUE)
  p <- lapply(predict(model, filled(rows, run), se.fit = TRUE, discrete = FALSE), as.vector)
  plogis(rbind(p$fit, p$fit - qnorm(.975) * p$se.fit, p$fit + qnorm(.975) * p$se.fit))
}
cat(toJSON(unname(Map(by_mgcv, runs, fresh)), digits = 8, na = "null"))
