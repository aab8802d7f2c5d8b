"""Users' files and tables on the way in, and results on the way out.

`sources` turns a file or a frame into a table of cells, `layouts` turns that into a long table of
answers, and `cleaning` numbers its ids and applies the rules that hold for every input. `load` runs
the three. `side_tables` reads gold and the like, `writing` writes, and `saved` keeps the state.
"""
