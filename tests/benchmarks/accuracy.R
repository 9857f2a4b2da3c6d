# The peers' out-of-fold log-odds, one row for each repeat. Called by accuracy.py.
suppressMessages({library(jsonlite); library(mgcv)})
options(warn = -1)
data <- read.csv("data.csv", stringsAsFactors = TRUE)
folds <- read.csv("folds.csv")

# s() on each number, with fewer knots where it has few values.
smooth <- function(name, training) {
  values <- length(unique(training[[name]]))
  if (is.numeric(training[[name]]) && values > 2) sprintf("s(%s, k = %d)", name, min(10, values)) else name
}
by_mgcv <- function(training)
  gam(reformulate(sapply(setdiff(names(data), "y"), smooth, training), "y"), binomial, training, method = "REML")
by_glm <- function(training) glm(y ~ ., binomial, training)

out_of_fold <- function(learn) unname(lapply(folds, function(fold) {
  log_odds <- numeric(nrow(data))
  for (number in unique(fold)) log_odds[fold == number] <- predict(learn(data[fold != number, ]), data[fold == number, ])
  log_odds
}))
cat(toJSON(list(mgcv = out_of_fold(by_mgcv), glm = out_of_fold(by_glm)), digits = NA))
