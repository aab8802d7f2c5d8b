import numpy as np
import pytest

from crowdbp.data.prior import Prior
from crowdbp.errors import InputError
from tests.reference.enumeration import beta_moments


@pytest.mark.parametrize(("a", "b"), [(2, 1), (1, 1), (0.5, 0.5), (40, 9)])
def test_beta_atoms_give_exact_moments_up_to_63_answers(a, b):
    prior = Prior.parse(f"beta:{a},{b}")
    for right, wrong in [(0, 0), (1, 0), (5, 3), (40, 23)]:
        found = prior.weights @ (prior.atoms**right * (1 - prior.atoms) ** wrong)
        assert found == pytest.approx(beta_moments(a, b)(right, wrong), rel=1e-8)


def test_text_survives_a_round_trip():
    prior = Prior.parse(" 0.9 : 0.75, 0.1:0.25")
    assert str(prior) == "0.1:0.25,0.9:0.75"
    assert np.isclose(Prior.parse(str(prior)).mean, 0.7)
    assert str(Prior.parse("Beta: 2, 1")) == "beta:2,1"


@pytest.mark.parametrize(
    "text", ["", "0.9", "beta:2", "beta:0,1", "beta:nan,1", "1.2:1", "0.5:0.5", "0.5:-1,0.9:2"]
)
def test_a_bad_prior_is_refused_with_the_forms(text):
    with pytest.raises(InputError, match="accuracy:share"):
        Prior.parse(text)
