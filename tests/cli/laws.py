"""The distribution of a target given f, from SciPy. `p` holds the hyperparameters under lgm's names."""

import numpy as np
from scipy import special, stats


class Discrete:
    def logpmf(self, y):
        return np.log(self.pmf(y))


class ZeroModified(Discrete):
    def __init__(self, counts, zero, is_hurdle):
        self.counts, self.zero, self.is_hurdle = counts, zero, is_hurdle
        self.share = (1 - zero) / (-np.expm1(counts.logpmf(0)) if is_hurdle else 1)

    def pmf(self, y):
        of_zero = self.zero + (0 if self.is_hurdle else self.share * self.counts.pmf(0))
        return np.where(y == 0, of_zero, self.share * self.counts.pmf(y))

    def logpmf(self, y):
        with np.errstate(divide="ignore"):
            return np.where(y == 0, np.log(self.pmf(0)), np.log(self.share) + self.counts.logpmf(y))

    def cdf(self, y):
        return np.where(y < 0, 0, 1 - self.share * self.counts.sf(y))

    def mean(self):
        return self.share * self.counts.mean()

    def var(self):
        return self.share * (self.counts.var() + self.counts.mean() ** 2) - self.mean() ** 2


class WithAtoms:
    """A continuous law, beside probabilities at 0 and 1. Its density at either is the probability there."""

    def __init__(self, inside, zero, one=None):
        self.inside, self.zero, self.one, self.end = (
            inside,
            zero,
            0 if one is None else one,
            np.inf if one is None else 1,
        )
        self.share = 1 - self.zero - self.one

    def logpdf(self, y):
        with np.errstate(divide="ignore", invalid="ignore"):
            inside = np.log(self.share) + self.inside.logpdf(y)
            return np.where(y == 0, np.log(self.zero), np.where(y == self.end, np.log(self.one), inside))

    def cdf(self, y):
        return self.zero + self.share * self.inside.cdf(y) + self.one * (y >= self.end)

    def mean(self):
        return self.share * self.inside.mean() + self.one

    def var(self):
        return self.share * (self.inside.var() + self.inside.mean() ** 2) + self.one - self.mean() ** 2


class Cloglog(Discrete):
    """Successes in n trials. SciPy's binomial would lose a chance of failure that is near 0."""

    def __init__(self, f, p):
        self.n, self.rate = p.get("trials", 1), np.exp(f)
        law = stats.binom(self.n, -np.expm1(-self.rate))
        self.cdf, self.mean, self.var = law.cdf, law.mean, law.var

    def logpmf(self, y):
        return np.log(special.comb(self.n, y)) + special.xlogy(y, -np.expm1(-self.rate)) - (self.n - y) * self.rate


class Ordinal(Discrete):
    def __init__(self, link, f, p):
        self.link, self.f = link, f
        self.cuts = np.array([-np.inf, *(value for name, value in p.items() if name.startswith("cutpoint")), np.inf])

    def logpmf(self, y):
        low, high = (self.cuts[np.asarray(y, int) + side] - self.f for side in (0, 1))
        return log_interval(self.link, low, high)


class Tweedie:
    """A Poisson number of gamma variables. Its density at 0 is the probability there."""

    def __init__(self, f, p):
        self.f, self.k, self.power = f, p["dispersion"], p["power"]
        self.rate = self.k * np.exp((2 - self.power) * f) / (2 - self.power)
        self.scale = (self.power - 1) * np.exp((self.power - 1) * f) / self.k

    def parts(self, y):
        most = 60 + 3 * int(np.max(y) ** (2 - self.power) * np.max(self.k) / (2 - self.power))
        counts = np.arange(1, most).reshape(-1, *[1] * np.ndim(self.rate))
        shapes = counts * (2 - self.power) / (self.power - 1)
        return stats.poisson.logpmf(counts, self.rate), stats.gamma(shapes, scale=self.scale)

    def logpdf(self, y):
        log_chances, sums = self.parts(y)
        return np.where(y == 0, -self.rate, special.logsumexp(log_chances + sums.logpdf(y + (y == 0)), axis=0))

    def cdf(self, y):
        log_chances, sums = self.parts(y)
        return np.exp(-self.rate) + (np.exp(log_chances) * sums.cdf(y)).sum(0)

    def mean(self):
        return np.exp(self.f)

    def var(self):
        return np.exp(self.power * self.f) / self.k


def log_interval(law, low, high):
    """The difference is taken in the smaller tail."""
    with np.errstate(all="ignore"):
        is_high = law.logsf(low) < law.logcdf(high)
        near = np.where(is_high, law.logsf(low), law.logcdf(high))
        far = np.where(is_high, law.logsf(high), law.logcdf(low))
        return near + np.log(-np.expm1(far - near))


def log_density(law, y):
    return law.logpmf(y) if is_discrete(law) else law.logpdf(y)


def step_at(law, y):
    """P(Y = y)."""
    return np.exp(log_density(law, y)) * (is_discrete(law) or (y == 0) | (y == getattr(law, "end", np.inf)))


def is_discrete(law):
    return isinstance(law, Discrete) or hasattr(getattr(law, "dist", None), "pmf")


def beta_shapes(f, p):
    return p["dispersion"] * special.expit(f), p["dispersion"] * special.expit(-f)


LAWS = {
    "gaussian": lambda f, p: stats.norm(f, np.sqrt(p["noise_variance"])),
    "student-t": lambda f, p: stats.t(p["dof"], f, np.sqrt(p["noise_variance"])),
    "gamma": lambda f, p: stats.gamma(p["dispersion"], scale=np.exp(f) / p["dispersion"]),
    "poisson": lambda f, p: stats.poisson(np.exp(f)),
    "negative-binomial": lambda f, p: stats.nbinom(p["dispersion"], 1 / (1 + np.exp(f) / p["dispersion"])),
    "negative-binomial-1": lambda f, p: stats.nbinom(p["dispersion"] * np.exp(f), 1 / (1 + 1 / p["dispersion"])),
    "cloglog": Cloglog,
    "logistic": lambda f, p: stats.binom(1, special.expit(f)),
    "probit": lambda f, p: stats.binom(1, special.ndtr(f)),
    "ordinal": lambda f, p: Ordinal(stats.logistic, f, p),
    "ordinal-probit": lambda f, p: Ordinal(stats.norm, f, p),
    "weibull": lambda f, p: stats.weibull_min(1 / p["scale"], scale=np.exp(f)),
    "lognormal": lambda f, p: stats.lognorm(p["scale"], scale=np.exp(f)),
    "beta": lambda f, p: stats.beta(*beta_shapes(f, p)),
    "beta-binomial": lambda f, p: stats.betabinom(p["trials"], *beta_shapes(f, p)),
    "tweedie": Tweedie,
    "hurdle-gamma": lambda f, p: WithAtoms(LAWS["gamma"](f, p), p["zero_probability"]),
    "ordered-beta": lambda f, p: WithAtoms(
        LAWS["beta"](f, p), special.expit(p["lower_cutpoint"] - f), special.expit(f - p["upper_cutpoint"])
    ),
}
LAWS |= {
    f"{kind}-{counts}": lambda f, p, kind=kind, counts=counts: ZeroModified(
        LAWS[counts](f, p), p.get("zero_probability", 0), kind != "zero-inflated"
    )
    for kind in ("zero-inflated", "hurdle", "truncated")
    for counts in ("poisson", "negative-binomial", "negative-binomial-1")
}


def can_be_simulated(likelihood):
    return not likelihood.startswith(("categorical", "ordinal", "beta-binomial"))
