"""Settles each "auto" of gradient boosting: by rules on the shape of the table, and by pilots on held-out rows."""
