# Times one piece of work on data.csv, and prints the seconds with any answers. Called by the speed benchmarks.
suppressMessages({library(jsonlite); library(locfit); library(mgcv)})
options(warn = -1)
arguments <- fromJSON("arguments.json")
data <- read.csv("data.csv")
x <- as.matrix(data[setdiff(names(data), "y")])
if (file.exists("queries.csv")) queries <- as.matrix(read.csv("queries.csv"))

timed <- function(work) {
  times <- c()
  while (length(times) < 5 && sum(times) < 2) {
    start <- Sys.time(); result <- work(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  c(list(seconds = median(times)), result)
}
local_fit <- function(...) locfit.raw(x, data$y, family = "binomial", alpha = arguments$span, deg = 1, kern = "epan", scale = TRUE, ...)
answers <- function(p) list(probability = p$fit, std_error = p$se.fit)

work <- switch(arguments$work,
  exact = function() answers(predict(local_fit(ev = as.vector(t(queries))), where = "fitp", se.fit = TRUE)),
  interpolated = function() answers(predict(local_fit(maxk = 1000), queries, se.fit = TRUE)),
  lcvplot = function() {
    lcvplot(x, data$y, family = "binomial", deg = 1, kern = "epan", scale = TRUE, maxk = 1000, alpha = seq(0.1, 1, 0.1)); list() },
  bam = function() { bam(reformulate(sprintf("s(%s)", colnames(x)), "y"), binomial, data, discrete = TRUE); list() },
  confint = { model <- glm(y ~ ., binomial, data); function() { suppressMessages(confint(model)); list() } })
cat(toJSON(timed(work), digits = NA, auto_unbox = TRUE, na = "null"))
