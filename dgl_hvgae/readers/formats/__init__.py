"""One module for each kind of table file. `readers.tables.FORMATS` lists them."""
