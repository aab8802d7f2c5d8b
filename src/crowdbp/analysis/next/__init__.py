"""Which answers to buy next: what each would gain, and who should give it."""
