"""The methods that are compared, their scores, the checks and the report."""
