"""Review by a native reader: the page on which samples are labelled, and calibration of the filters on the labels."""
