"""The formats that `read` writes. Each gives its text piece by piece, as the pages come."""
