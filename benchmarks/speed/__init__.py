"""Speed beside peers. Each module has `rows(data)`, which yields one `Row` for each measure."""
