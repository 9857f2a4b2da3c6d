# The peers' default 95% limits for each simulated run. Called by coverage.py.
suppressMessages({library(jsonlite); library(mgcv); library(locfit)})
runs <- split(data <- read.csv("data.csv"), data$run)
points <- read.csv("points.csv")
smooths <- fromJSON("arguments.json")$smooths
limits <- function(log_odds, error) unname(rbind(plogis(log_odds - qnorm(.975) * error), plogis(log_odds + qnorm(.975) * error)))

by_mgcv <- function(run) {
  p <- predict(gam(as.formula(paste("y ~", smooths)), binomial, run, method = "REML"), points, se.fit = TRUE)
  limits(as.vector(p$fit), as.vector(p$se.fit))
}
by_locfit <- function(run) {
  p <- predict(locfit.raw(as.matrix(run[names(points)]), run$y, family = "binomial", maxk = 1000), as.matrix(points), se.fit = TRUE)
  limits(qlogis(p$fit), p$se.fit)
}
cat(toJSON(list(mgcv = unname(lapply(runs, by_mgcv)), locfit = unname(lapply(runs, by_locfit))), digits = NA, na = "null"))
