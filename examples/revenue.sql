-- Revenue by category. From the repository's root:
--   query examples/data/orders.parquet examples/data/products.csv -f examples/revenue.sql

SELECT category, count(*) AS orders, round(sum(quantity * price), 2) AS revenue
FROM orders JOIN products USING (product_id)
GROUP BY category
ORDER BY revenue DESC;
