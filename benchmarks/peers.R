# Times one R package on one table, and prints its version, median seconds and slopes as JSON.
# Prints null if a package that it needs is not installed.

needs <- function(package) {
  if (!requireNamespace(package, quietly = TRUE)) {
    cat("null")
    quit()
  }
}
needs("jsonlite")
needs("data.table")
job <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE))
package <- if (job$peer == "glm") "stats" else job$peer
needs(package)

data <- data.table::fread(job$file, stringsAsFactors = TRUE, data.table = FALSE)
sum_of <- function(terms) paste(terms, collapse = " + ")
model <- as.formula(paste("y ~", sum_of(c(job$predictors, sprintf("(1 | %s)", unlist(job$random))))))
two_part <- function(inflated, hurdle) {
  formula <- as.formula(paste("y ~", sum_of(job$predictors), "|", sum_of(job$zero_terms)))
  fit <- (if (job$zeros == "inflated") inflated else hurdle)(formula, data, dist = job$family)
  fit$coefficients$count
}

peers <- list(
  pscl = function() two_part(pscl::zeroinfl, pscl::hurdle),
  glmmTMB = function() {
    family <- switch(job$family, poisson = poisson(), negbin = glmmTMB::nbinom2(), negbin1 = glmmTMB::nbinom1(),
                     genpoisson = glmmTMB::genpois(), compoisson = glmmTMB::compois())
    coef(summary(glmmTMB::glmmTMB(model, data, family = family)))$cond[, 1]
  },
  glm = function() coef(summary(glm(model, poisson(), data)))[, 1],
  MASS = function() coef(summary(MASS::glm.nb(model, data)))[, 1],
  fastglm = function() {
    if (!is.null(job$zeros)) return(two_part(fastglm::fastglm_zi, fastglm::fastglm_hurdle))
    x <- model.matrix(model, data)
    coef(if (job$family == "negbin") fastglm::fastglm_nb(x, data$y) else fastglm::fastglm(x, data$y, poisson()))
  },
  fixest = function() {
    # It is quickest with the categories absorbed, although it then gives them no standard errors.
    categories <- c(grep("^c", job$predictors, value = TRUE), job$absorb)
    absorbed <- if (length(categories)) paste("|", sum_of(categories))
    formula <- as.formula(paste("y ~", sum_of(setdiff(job$predictors, categories)), absorbed))
    offset <- if (!is.null(job$exposure)) log(data[[job$exposure]])
    vcov <- if (is.null(job$cluster)) "iid" else as.formula(paste("~", job$cluster))
    fit <- fixest::fepois(formula, data, offset = offset, vcov = vcov, nthreads = 0, notes = FALSE)
    fixest::coeftable(fit)[, 1]
  }
)

times <- c()
repeat {
  started <- Sys.time()
  estimates <- peers[[job$peer]]()
  times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
  if (sum(times) > job$seconds * 10 || (length(times) >= 4 && sum(times[-1]) > job$seconds)) break
}
# The first call also loads and compiles.
if (length(times) > 1) times <- times[-1]
answer <- list(
  version = as.character(packageVersion(package)),
  seconds = median(times),
  slopes = unname(estimates[grep("^x", names(estimates))])
)
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
