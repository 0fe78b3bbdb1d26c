# Writes the JSON files beside this script. Run it from the project's root: Rscript tests/r/generate.R
library(MASS)
library(splines)

json <- function(x, indent = "") {
  if (is.null(x)) return("null")
  if (is.list(x)) {
    if (!length(x)) return("{}")
    inner <- paste0(indent, " ")
    items <- paste0(inner, encodeString(names(x), quote = '"'), ": ", vapply(x, json, "", inner))
    return(paste0("{\n", paste(items, collapse = ",\n"), "\n", indent, "}"))
  }
  text <- if (is.character(x)) encodeString(x, quote = '"') else ifelse(is.na(x), "NaN", sprintf("%.12g", x))
  if (length(x) == 1 && !inherits(x, "AsIs")) text else paste0("[", paste(text, collapse = ", "), "]")
}
save_json <- function(x, name) writeLines(json(x), file.path("tests/r", paste0(name, ".json")))

# The same two columns as `bundled` in tests/support.py.
bundled <- function(name) {
  data <- read.csv(file.path("src/countfit/datasets", paste0(name, ".csv")), stringsAsFactors = TRUE)
  if (name == "warpbreaks") data$tension <- factor(data$tension, c("L", "M", "H"))
  row <- seq_len(nrow(data)) - 1
  transform(data, w = 0.5 + row %% 4 / 2, t = 1 + row %% 5)
}

tight <- glm.control(epsilon = 1e-14, maxit = 500)

# glm stops on the deviance, which settles before the coefficients do, so it is restarted until they have.
settled <- function(formula, data, family, start = NULL) {
  for (round in 1:40) {
    fit <- suppressWarnings(glm(formula, family, data, weights = prior, start = start, control = tight))
    start <- replace(coef(fit), is.na(coef(fit)), 0)
  }
  fit
}

with_theta <- function(formula, data, link) {
  first <- suppressWarnings(eval(bquote(glm.nb(formula, data, weights = prior, link = .(as.name(link))))))
  fit <- first
  for (round in 1:8) {
    theta <- theta.ml(fit$y, fitted(fit), sum(data$prior), data$prior, limit = 200, eps = 1e-11)
    fit <- settled(formula, data, negative.binomial(c(theta), link), coef(fit))
  }
  c(fit, list(theta = c(theta), theta_se = attr(theta, "SE"))) |> structure(class = class(fit))
}

fitted_case <- function(name, formula, family, ...) {
  options <- list(...)
  data <- bundled(name)
  data$prior <- if (is.null(options$weights)) 1 else data[[options$weights]]
  link <- if (is.null(options$link)) "log" else options$link
  offset <- if (is.null(options$exposure)) "" else " + offset(log(t))"
  run <- function(text) {
    model <- as.formula(paste0(text, offset))
    if (family != "negbin") return(settled(model, data, get(family)(link)))
    if (is.null(options$theta)) return(with_theta(model, data, link))
    structure(c(settled(model, data, negative.binomial(options$theta, link)), options["theta"]), class = c("glm", "lm"))
  }
  loglik <- function(fit) {
    mu <- fitted(fit)
    sum(data$prior * if (family == "negbin") dnbinom(fit$y, fit$theta, mu = mu, log = TRUE) else dpois(fit$y, mu, TRUE))
  }
  fit <- run(formula)
  null <- run(sub("~.*", "~ 1", formula))
  is_quasi <- family == "quasipoisson"
  table <- coef(summary(fit, dispersion = if (!is_quasi) 1))
  margin <- table[, 2] * if (is_quasi) qt(0.975, fit$df.residual) else qnorm(0.975)
  glance <- list(
    nobs = nobs(fit), df_residual = fit$df.residual, deviance = deviance(fit), null_deviance = fit$null.deviance,
    pearson_dispersion = sum(residuals(fit, "pearson")^2) / fit$df.residual,
    theta = fit[["theta"]], theta_se = fit[["theta_se"]]
  )
  size <- fit$rank + !is.null(fit[["theta_se"]])
  gain <- 2 * (loglik(fit) - loglik(null))
  likelihood <- list(
    loglik = loglik(fit), aic = 2 * size - 2 * loglik(fit), bic = log(nobs(fit)) * size - 2 * loglik(fit),
    lr_statistic = gain, lr_p_value = pchisq(gain, fit$rank - 1, lower.tail = FALSE),
    pseudo_r2 = 1 - loglik(fit) / loglik(null)
  )
  rows <- round(seq(1, nrow(data), length.out = 5))
  list(
    data = name, formula = formula, options = c(list(family = family), options),
    tidy = list(
      estimate = table[, 1], std_error = table[, 2], statistic = table[, 3], p_value = table[, 4],
      conf_low = table[, 1] - margin, conf_high = table[, 1] + margin
    ),
    vcov_first_row = vcov(fit, dispersion = if (!is_quasi) 1)[1, ],
    glance = c(glance, if (is_quasi) lapply(likelihood, function(x) NULL) else likelihood),
    rows = rows - 1,
    predict = list(link = fit$linear.predictors[rows], response = fitted(fit)[rows]),
    residuals = sapply(c("deviance", "pearson", "response"), function(k) residuals(fit, k)[rows], simplify = FALSE)
  )
}

absences <- "days_absent ~ tenure + is_manager + performance_rating"
complaints <- "n_complaints ~ experience + workload + shift + remote"
fits <- list()
for (family in c("poisson", "quasipoisson", "negbin")) {
  cases <- list(
    absenteeism = fitted_case("absenteeism", absences, family),
    interaction = fitted_case("warpbreaks", "breaks ~ wool * tension", family),
    weights = fitted_case("complaints", complaints, family, weights = "w"),
    exposure = fitted_case("complaints", complaints, family, exposure = "t"),
    identity = fitted_case("warpbreaks", "breaks ~ wool + tension", family, link = "identity"),
    sqrt = fitted_case("absenteeism", absences, family, link = "sqrt", weights = "w")
  )
  fits[paste(family, names(cases), sep = "-")] <- cases
}
fits$"poisson-horsekicks" <- fitted_case("horsekicks", "deaths ~ year", "poisson")
fits$"negbin-insectsprays" <- fitted_case("insectsprays", "count ~ spray", "negbin")
fits$"negbin-fixed-theta" <- fitted_case("absenteeism", absences, "negbin", theta = 2.5)
fits$"negbin-fixed-theta-all" <- fitted_case("complaints", complaints, "negbin", theta = 0.7, weights = "w", exposure = "t")
save_json(fits, "fits")

data <- with(bundled("complaints"), data.frame(
  y = n_complaints, a = shift, b = remote, g = factor(c("p", "q", "r")[satisfaction_score %% 3 + 1]),
  x = experience, z = workload, prior = 1
))
poisson_fit <- function(terms) settled(as.formula(paste("y ~", terms)), data, poisson())

layouts <- c(
  "a:b", "0 + a", "a - 1", "0 + a + b", "0 + x + a", "0 + a:b", "0 + a * b", "0 + x:a + b", "a + a:b", "b + a:b",
  "x:a", "x + x:a", "a + x:a", "a/b", "a/x", "a/b/g", "(a + b)/x", "a/(b + x)", "b %in% a", "a + b %in% a",
  "(a + b + x)^2", "(a + b + g)^3 - a:b:g", "(a + b) * (x + z)", "a * b - a", "a * b - a:b", "a * b * x - b:x",
  "x:z + a + z", "b:a + a + b", "x + a + x", "a:b + a:g", "a:b:x", "a + b - 1 + 1", "-1 + x", "x + z - x + x",
  "a * poly(x, 2)", "poly(x, 2):b", "I(x > 5) * b", "0 + I(x > 5)", "x * z * b", "a:(x + z)"
)
save_json(sapply(layouts, function(terms) {
  # At a tighter tolerance glm would not notice collinear columns.
  fit <- glm(as.formula(paste("y ~", terms)), poisson(), data, control = glm.control(1e-10, 100))
  list(names = I(names(coef(fit))), coef = I(unname(coef(fit))))
}, simplify = FALSE), "layouts")

new <- data.frame(x = c(-1, 0.6, 3, 6.25, 11.9, 14), z = c(41, 50, 60, 80, 100, 119))
bases <- c(
  "poly(x, 1)", "poly(x, 4)", "poly(x, 3, raw=TRUE)", "poly(x, degree=2) * poly(z, 2)", "scale(x)",
  "scale(x, scale=FALSE)", "scale(x, center=FALSE)", "scale(x, center=2, scale=3)", "scale(log(z))", "bs(x)",
  "bs(x, df=6)", "bs(x, df=4, degree=1)", "bs(x, knots=c(3, 8), degree=2)", "0 + bs(x, df=5, intercept=TRUE)",
  "bs(x, df=5, Boundary.knots=c(-2, 15))", "ns(x, df=1)", "ns(x, 4)", "ns(x, knots=c(2, 5, 9))",
  "ns(x, df=3, Boundary.knots=c(2, 10))", "0 + ns(x, df=4, intercept=TRUE)", "ns(log(z), df=3)",
  "cut(z, c(0, 60, 100, 200))", "cut(z, c(0, 60, 100, 200), right=FALSE)",
  "cut(z, c(40, 80, 120), include.lowest=TRUE)", "cut(x, c(-Inf, 3, Inf), labels=c('new', 'old'))",
  "sqrt(z) + exp(x / 10) + sin(x) + cos(x)", "I(x^2) + I(-x^3 / 100) + log(z, 2)", "I(z %% 7) + I(z %/% 7)"
)
save_json(list(new = as.list(new), cases = sapply(bases, function(terms) {
  fit <- poisson_fit(terms)
  list(coef = I(unname(coef(fit))), link = suppressWarnings(predict(fit, new)))
}, simplify = FALSE)), "bases")
