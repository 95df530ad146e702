"""`python -m fieldsift`."""

from fieldsift.cli import main

main(prog_name="fieldsift")
