# Writes reference.json: R's design matrices for the tests beside it. Run from this folder: Rscript reference.R
library(splines); library(jsonlite)
set.seed(1)
draw <- function(n) data.frame(
  y = rbinom(n, 1, .4), x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), k = sample(c(0, 2, 10), n, TRUE),
  a = sample(c("low", "Mid", "top"), n, TRUE), b = sample(c("f", "m"), n, TRUE), ok = runif(n) > .5,
  gappy = round(runif(n, 0, 5), 1), tied = pmax(round(rnorm(n, .3), 1), 0), `dose (mg)` = rpois(n, 4), check.names = FALSE)
training <- draw(30); training$gappy[c(1, 4, which.max(training$x), which(training$a == "low"))] <- NA
queries <- draw(4); queries$x <- c(0.2, 5, max(training$x), 14); queries$tied <- c(-1, 0, .4, 9); queries$a <- c("Mid", "top")

formulas <- paste("y ~", c(
  "1", "x + a + ok", "0 + x + a + b", "a - 1", "-1 + x:a + b", "x + 0 + 1", "a:b", "a:b - 1", "b:a + a", "x:a", "x + x:a", "a + x:a",
  "a * b * x", "a * b * ok - a:b", "x:z + a:b:x", "a:b + a:ok", "(x + z + a)^2", "(a + b + ok)^3 - a:b:ok", "(x + z):(a + b)", "a/b", "a/b/x",
  "(a + b)/x", "b + x %in% b", "x %in% (a + b)", "z:x + x", "ok:x", "0 + ok + b", "0 + a:x/b", "0 + ok:(a + b)", "(x + z)**2", "x - (z - 1)", ". - gappy - x + gappy",
  "`dose (mg)` * b + log(`dose (mg)` + 1)", "`x` + x", "I(x>3)+I(x^2)+I( x/z*2 )", "I(-x^2) + I(2^-z) + I(x - z - 1) + I(x %% 2) + I(z %/% .3)",
  "I(x > 3 & z < 0 | !ok)", "I(b == 'm'):x", "I(a != \"top\")", "I(a %in% c('Mid', 'top'))", "I(k %in% c(0, 10))", "I((x > 3) * z)", "I(x * 100000) + I(x * 0.0001) + I(x * 1.50) + I(x * 2L)",
  "log(x) + log2(x) + log10(x) + log1p(x) + sqrt(x) + exp(z) + abs(z) + log(x, 3) + log(base = 5, x)",
  "sin(2 * pi * x) + cos(z) + floor(x) + ceiling(z) + round(x) + pmin(x, 4) + pmax(z, 0) + as.numeric(ok) + as.integer(z)",
  "ifelse(x > 4, z, 0)", "ifelse(z > 0, log(z), 0)", "ifelse(x > 6, 'old', ifelse(x > 3, 'Middle', 'young'))", "ifelse(ok, x > 4, z > 0)",
  "ifelse(is.na(gappy), 0, gappy) + is.na(gappy)", "ifelse(ok, gappy, 0)", "I(ok & gappy > 2)", "I(ok | gappy > 2)",
  "factor(k) * x", "as.factor(k)", "factor(ok)", "factor(k * 10000)", "factor(k / 3)", "factor(a, levels = c('top', 'low', 'Mid'))", "relevel(a, ref = 'top')",
  "relevel(a, 2)", "relevel(factor(k), ref = '10')", "a + gappy", "relevel(a, ref = 'low') + gappy",
  "cut(x, c(0, 3, 6.125, Inf))", "cut(k, c(0, 2, 10), include.lowest = TRUE)", "cut(k, c(-Inf, 2, 11), right = FALSE)",
  "factor(k, c(0, 2, 10), labels = c('none', 'low', 'high'))", "factor(b, c('m', 'f'), c('man', 'woman')) * x", "cut(x, c(0, 3, Inf), labels = c('young', 'old'))",
  "scale(x)", "scale(x) + gappy", "scale(gappy)", "scale(x, scale = FALSE)", "scale(x, center = FALSE)", "scale(x, center = 5, scale = 2)",
  "poly(x, 1)", "poly(x, 3) * b", "poly(x, degree = 8)", "poly(x, 2, raw = T)", "poly(log(x), 2) + gappy", "poly(x, 2):poly(z, 2)",
  "ns(x)", "ns(x, df = 4)", "ns(x, 2):b", "ns(x, df = 3) + gappy", "ns(gappy, df = 3)", "ns(x, knots = c(5, 3))", "0 + ns(x, df = 4, intercept = TRUE)",
  "ns(x, df = 3, Boundary.knots = c(2, 7))", "splines::ns(x, 3)", "ns(tied, df = 5)",
  "bs(x)", "bs(x, df = 5)", "bs(x, df = 4, degree = 1)", "bs(x, knots = 4, degree = 2)", "0 + bs(x, df = 6, intercept = TRUE)",
  "bs(x, df = 5, Boundary.knots = c(2, 7))", "bs(tied, df = 7)", "z + offset(log(x))", "offset(x) + offset(z / 2) + b"))

for (v in c("a", "b")) { training[[v]] <- factor(training[[v]], intersect(c("low", "Mid", "top", "f", "m"), training[[v]])); queries[[v]] <- factor(queries[[v]], levels(training[[v]])) }
cases <- lapply(formulas, function(text) suppressWarnings({
  frame <- model.frame(as.formula(text), training, drop.unused.levels = TRUE)
  rhs <- delete.response(terms(frame))
  new <- model.frame(rhs, queries, xlev = .getXlevels(rhs, frame))
  matrix <- model.matrix(rhs, frame); shown <- function(m, f) unname(cbind(m, model.offset(f)))
  list(formula = unbox(text), names = colnames(matrix), terms = attr(rhs, "term.labels"), rows = as.integer(rownames(frame)),
       training = shown(matrix, frame)[1:6, , drop = FALSE], queries = shown(model.matrix(rhs, new), new))
}))
json <- function(x) toJSON(x, digits = I(11), na = "null")
writeLines(c('{"training":', json(training), ',"queries":', json(queries), ',"cases":[', paste(sapply(cases, json), collapse = ",\n"), "]}"), "reference.json")
