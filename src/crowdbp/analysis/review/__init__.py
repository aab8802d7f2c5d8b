"""Which tasks a person should decide, and what their decisions show of the other labels."""
