"""Records the fingerprints afresh, after a change that is meant to alter models: `python -m tests.fingerprints`."""

import json
from pathlib import Path

from tests.fingerprints.fits import FITS, LINEAR_FITS, fingerprint

RECORD = Path(__file__).with_name("fingerprints.json")

if __name__ == "__main__":
    RECORD.write_text(json.dumps({name: fingerprint(name) for name in FITS | LINEAR_FITS}, indent=1) + "\n")
