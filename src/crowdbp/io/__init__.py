"""Users' files and tables on the way in, and results on the way out.

`sources` turns a file or a frame into a table of cells, `layouts` turns that into a long table of
answers, `encode` numbers its ids, and `crowd` applies the rules that hold for every input.
"""
