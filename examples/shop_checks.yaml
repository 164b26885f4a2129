name: shop_checks
criteria:
  - {name: same_rows, check: sql}
