text = "a b"
rows = """x  
	y"""
assert len(text + rows) == 9 and "\t" in rows
