"""A change that is not meant to alter models alters no bit of them."""

import json

import pytest

from tests.fingerprints.__main__ import RECORD
from tests.fingerprints.fits import FITS, LINEAR_FITS, fingerprint


@pytest.mark.parametrize("name", [*FITS, *LINEAR_FITS])
def test_a_fit_keeps_its_bits(name):
    recorded = json.loads(RECORD.read_text())
    assert fingerprint(name) == recorded[name], "If models are meant to change, run: python -m tests.fingerprints"
