"""Names that a page or a spreadsheet could take for something other than text."""

NAME = "<script>document.title='ran'</script>"
TYPE = "<b>it'em</b> &amp;"
RELATION = '</td><i>"likes"'
FORMULA = '=SUM(A7;B9),"x"'
ODD_ID = '../a b?c=d&e#f%20+"é\\'  # of the user whose name is the formula
PEOPLE = {0: NAME, 2: "Zoë O'Neil", 3: FORMULA}
FILMS = {row: f"Film {chr(65 + row % 26)}{chr(97 + row // 26)} ({1950 + row})" for row in range(48)}
