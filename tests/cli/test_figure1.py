import pytest
from program import ROOT


@pytest.mark.slow
def test_the_papers_finding(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/benchmarks")
    import figure1

    elbo, collapsed, direct = figure1.all_trials()[..., -1].mean(0)  # Each by the risks 2A, Gibbs and Bayes.
    assert elbo[0] < min(collapsed[0], direct[0])
    assert collapsed[1] < min(elbo[1], direct[1])
    assert elbo[2] - max(collapsed[2], direct[2]) > 20 * abs(collapsed[2] - direct[2])
