"""Plain Python that shares nothing with the product, to hold it to."""
