"""From labels to decisions: whom to trust, what to check and what to ask next."""
