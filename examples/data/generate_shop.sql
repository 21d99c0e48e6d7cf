-- Writes products.csv and orders.parquet, a year of made-up sales. From the repository's root:
--   query -f examples/data/generate_shop.sql

COPY (
  FROM (VALUES
    (1, 'green tea', 'drinks', 3.20), (2, 'coffee beans', 'drinks', 8.90), (3, 'apple juice', 'drinks', 2.45),
    (4, 'rye bread', 'bakery', 3.75), (5, 'croissant', 'bakery', 1.30), (6, 'lemon cake', 'bakery', 6.50),
    (7, 'cheddar', 'dairy', 5.15), (8, 'yoghurt', 'dairy', 0.95), (9, 'butter', 'dairy', 2.80),
    (10, 'olive oil', 'pantry', 9.99), (11, 'basmati rice', 'pantry', 4.10), (12, 'honey', 'pantry', 5.60)
  ) AS products (product_id, product, category, price)
) TO 'examples/data/products.csv';

COPY (
  SELECT
    n AS order_id,
    DATE '2025-01-01' + (n * 365 // 5001)::INTEGER AS day,
    ['north', 'south', 'harbour', 'airport'][1 + murmur3(n, 1) % 4] AS shop,
    (1 + least(murmur3(n, 2) % 12, murmur3(n, 3) % 12))::INTEGER AS product_id,
    (1 + murmur3(n, 4) % 5)::INTEGER AS quantity
  FROM generate_series(1, 5000) AS numbers (n)
) TO 'examples/data/orders.parquet' (COMPRESSION zstd);
