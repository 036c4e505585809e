# Levels and names that a text file or a shell could spoil.
set.seed(1)
levels <- c("z; touch hacked", "NA", "$(touch hacked)", "a,\"b\"", "caf\u00e9", "a", "a ", " a", "", "x=1", "\\1")
rows <- data.frame(g = factor(sample(levels, 600, TRUE), levels), day = as.Date("2024-01-01") + 1:600,
                   code = factor(sample(c("1.0", "2.0", "2.5"), 600, TRUE)),
                   dose = factor(sample(c(0.1, 0.3), 600, TRUE)))
rows[["x $(touch hacked)'"]] <- rnorm(600)
rows$y <- factor(sample(c("yes", "no"), 600, TRUE), c("yes", "no"))
rows$g[3] <- NA
formula <- y ~ g + day + code + dose + `x $(touch hacked)'`
fit <- lgm(formula, rows, binomial, REML = FALSE)
exact <- glm(formula, binomial, rows)
same(names(coef(fit)), names(coef(exact)))
near(coef(fit), coef(exact))
near(predict(fit, rows[4:40, ]), predict(exact, rows[4:40, ]))
stopifnot(!file.exists("hacked"), identical(levels(simulate(fit)$sim_1), c("yes", "no")))
near(predict(fit, replace(rows[4, ], "dose", 0.3)), predict(exact, replace(rows[4, ], "dose", "0.3")))
same(rownames(ranef(suppressWarnings(lgm(y ~ (1 | g), rows, binomial)))$g), levels)
says(lgm(y ~ (1 | id), data.frame(y = 1:6, id = 2^54 + 1:6)), "rounded")
says(lgm(formula, rows, Gamma), "inverse link")

# A saved model has the same names, and predicts from the plain columns.
fit <- lgm(mpg ~ I(wt * 0.1) + factor(cyl) + log(hp) + I(am > 0), mtcars)
path <- tempfile(fileext = ".h5")
write_lgm(fit, path)
same(coef(read_lgm(path)), coef(fit))
same(predict(read_lgm(path), mtcars), predict(fit))
says(write_lgm(fit, path), "exists")
