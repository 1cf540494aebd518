"""`vlmhost batch`: what to ask, who answers, where the results go, and their report."""
