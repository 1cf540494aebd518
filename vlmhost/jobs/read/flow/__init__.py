"""From pages to a document: running headers, the levels of headings, and what goes on."""
