# Writes inference.json beside this script. Run it from the project's root: Rscript tests/r/inference.R
suppressPackageStartupMessages({library(MASS); library(sandwich); library(car); library(emmeans); library(pscl)})

# The writer of JSON in generate.R, without running the rest of that script.
for (line in parse("tests/r/generate.R")) {
  if (identical(line[[1]], quote(`<-`)) && toString(line[[2]]) %in% c("json", "save_json", "tight")) eval(line)
}

set.seed(4)
n <- 150
data <- data.frame(
  x = round(rnorm(n), 2), g = factor(sample(c("a", "b", "c"), n, TRUE)), h = factor(sample(c("u", "v"), n, TRUE)),
  t = round(runif(n, 0.5, 2), 1), w = round(runif(n, 0.5, 2), 1), firm = sample(25, n, TRUE), day = seq_len(n),
  site = sample(12, n, TRUE), n = sample(4:12, n, TRUE)
)
eta <- with(data, 0.4 * x + 0.5 * (g == "b") - 0.3 * (h == "v") + rnorm(25, 0, 0.3)[firm] + rnorm(12, 0, 0.3)[site])
data$y <- rnbinom(n, mu = data$t * exp(1 + eta), size = 3)
data$y0 <- data$y * rbinom(n, 1, 0.7)
data$k <- rbinom(n, data$n, plogis(eta + rnorm(n, 0, 0.5)))

errors <- function(covariance) unname(sqrt(diag(covariance)))
sandwiches <- function(fit) list(
  HC0 = errors(sandwich(fit)),
  cluster = errors(vcovCL(fit, cluster = data$firm, type = "HC0")),
  two_way = errors(12 / 11 * vcovCL(fit, cluster = data[c("firm", "site")], type = "HC0", cadjust = FALSE, fix = TRUE)),
  HAC = errors(NeweyWest(fit, lag = 3, prewhite = FALSE, adjust = FALSE))
)

glm_case <- function(fit, formula, ...) {
  is_quasi <- startsWith(family(fit)$family, "quasi")
  terms <- Anova(fit, test.statistic = if (is_quasi) "F" else "LR")[1:4, ]
  profile <- suppressMessages(confint(profile(fit, alpha = 0.005, maxsteps = 200, del = 0.1)))
  list(
    formula = formula, options = list(...),
    errors = c(sandwiches(fit), sapply(c("HC1", "HC2", "HC3"), \(type) errors(vcovHC(fit, type)), simplify = FALSE),
      list(stata = errors(vcovCL(fit, cluster = data$firm, type = "HC1")))),
    profile = list(conf_low = unname(profile[, 1]), conf_high = unname(profile[, 2])),
    anova = list(statistic = terms[[if (is_quasi) 3 else 1]], p_value = terms[[ncol(terms)]]),
    wald = Anova(fit, test.statistic = "Wald", vcov. = sandwich(fit))$Chisq
  )
}
counts <- y ~ x + g * h + offset(log(t))
shares <- cbind(k, n - k) ~ x + g * h
poisson_fit <- glm(counts, poisson, data, control = tight)
quasi_fit <- glm(counts, quasipoisson, data, weights = w, control = tight)
negbin_fit <- glm.nb(counts, data, control = glm.control(1e-12, 200))
glms <- list(
  poisson = glm_case(poisson_fit, "y ~ x + g * h", family = "poisson", exposure = "t"),
  quasi = glm_case(quasi_fit, "y ~ x + g * h", family = "quasipoisson", exposure = "t", weights = "w"),
  negbin = glm_case(negbin_fit, "y ~ x + g * h", family = "negbin", exposure = "t"),
  logit = glm_case(glm(shares, binomial, data, control = tight), "k ~ x + g * h", family = "binomial", trials = "n"),
  cloglog = glm_case(
    glm(shares, quasibinomial("cloglog"), data, control = tight), "k ~ x + g * h",
    family = "quasibinomial", link = "cloglog", trials = "n"
  )
)

inflated <- zeroinfl(y0 ~ x + g | x, data, reltol = 1e-15)
hurdled <- hurdle(y0 ~ x + g | x, data, reltol = 1e-15)
gaps <- log(predprob(inflated) / predprob(hurdled))[cbind(seq_len(n), data$y0 + 1)]
tukey <- summary(contrast(emmeans(negbin_fit, ~ g | h), "revpairwise"), infer = TRUE, type = "response")
means <- predict(negbin_fit, data[1:3, ], se.fit = TRUE)
f_test <- anova(update(quasi_fit, . ~ . - g:h), quasi_fit, test = "F")
grid <- expand.grid(t = c(0.5, 2, 3.5, 6), groups = c(3, 12), df = c(4, 30, 1e9))

save_json(list(
  data = lapply(data, \(column) if (is.factor(column)) as.character(column) else column),
  glms = glms,
  two_part = list(inflated = sandwiches(inflated), hurdle = sandwiches(hurdled)),
  vuong = sqrt(n) * mean(gaps) / sd(gaps),
  tukey = list(estimate = tukey$ratio, conf_low = tukey$asymp.LCL, conf_high = tukey$asymp.UCL, p_value = tukey$p.value),
  means = list(low = exp(means$fit - qnorm(0.975) * means$se.fit), high = exp(means$fit + qnorm(0.975) * means$se.fit)),
  f_test = list(statistic = f_test$F[2], p_value = f_test$`Pr(>F)`[2]),
  ranges = c(as.list(grid), list(p = with(grid, ptukey(sqrt(2) * t, groups, df, lower.tail = FALSE))))
), "inference")
