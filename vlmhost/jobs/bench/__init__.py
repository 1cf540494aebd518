"""`vlmhost bench`: taking the measurements, and showing them."""
