"""File to DataFrame: decoding, delimiters, headers, numbers, dates and workbooks."""
