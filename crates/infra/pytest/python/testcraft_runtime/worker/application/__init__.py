"""What the recipes for web frameworks and databases share. Nothing here names one of them.

A case is run as it is, and the recipes note what the code asked for in a `Trace`. These modules then tell the engine
which rows, fields, rights and settings would take it further, and list what a test could assert of the stored rows.
"""
