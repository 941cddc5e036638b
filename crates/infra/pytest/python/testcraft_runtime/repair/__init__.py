"""What `fix` runs inside pytest: which tests run each line, and the screening of small edits."""
