# Times bam's fit to data.csv or, if there is a queries.csv, its predictions. Called by additive_models.py.
suppressMessages({library(jsonlite); library(mgcv)})
options(warn = -1)
threads <- fromJSON("arguments.json")$threads
read <- function(file) read.csv(file, colClasses = ifelse(names(read.csv(file, nrows = 1)) == "clinic", "factor", "numeric"))
data <- read("data.csv")
terms <- c(sprintf("s(%s, bs = 'cr')", setdiff(names(data), c("clinic", "y"))), "s(clinic, bs = 're')")
work <- function() bam(reformulate(terms, "y"), binomial, data, discrete = TRUE, nthreads = threads)
if (file.exists("queries.csv")) {
  model <- work()
  queries <- read("queries.csv")
  work <- function() predict(model, queries, se.fit = TRUE, n.threads = threads)
}
times <- c()
while (length(times) < 5 && sum(times) < 2) times <- c(times, system.time(work())[["elapsed"]])
cat(toJSON(list(seconds = median(times)), digits = NA, auto_unbox = TRUE))
