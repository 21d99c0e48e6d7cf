-- Questions that analysts ask of TPC-DS's tables.

-- name: daily
SELECT d_date, sum(ss_net_paid) AS paid, count(DISTINCT ss_ticket_number) AS tickets FROM store_sales JOIN date_dim ON ss_sold_date_sk = d_date_sk GROUP BY d_date;
-- name: baskets
SELECT n, count(*) AS tickets FROM (SELECT ss_ticket_number, count(*) AS n FROM store_sales GROUP BY ss_ticket_number) AS t GROUP BY n;
-- name: spend_bands
SELECT CAST(floor(paid / 1000) AS INTEGER) AS band, count(*) AS n FROM (SELECT ss_customer_sk, sum(ss_net_paid) AS paid FROM store_sales GROUP BY ss_customer_sk) AS t GROUP BY band;
-- name: repeat_buyers
SELECT count(*) AS n FROM (SELECT ss_customer_sk FROM store_sales GROUP BY ss_customer_sk HAVING count(DISTINCT ss_sold_date_sk) > 3) AS t;
-- name: lapsed
SELECT count(*) AS n FROM customer WHERE NOT EXISTS (SELECT 1 FROM web_sales WHERE ws_bill_customer_sk = c_customer_sk);
-- name: both_channels
SELECT count(*) AS n FROM (SELECT ws_bill_customer_sk AS c, ws_item_sk AS i FROM web_sales INTERSECT SELECT cs_bill_customer_sk, cs_item_sk FROM catalog_sales) AS t;
-- name: return_rate
SELECT i_category, avg(CASE WHEN sr_item_sk IS NULL THEN 0.0 ELSE 1.0 END) AS rate FROM store_sales JOIN item ON ss_item_sk = i_item_sk
LEFT JOIN store_returns ON sr_item_sk = ss_item_sk AND sr_ticket_number = ss_ticket_number GROUP BY i_category;
-- name: best_items
SELECT * FROM (SELECT ss_store_sk, ss_item_sk, sum(ss_quantity) AS q, rank() OVER (PARTITION BY ss_store_sk ORDER BY sum(ss_quantity) DESC) AS r
FROM store_sales GROUP BY ss_store_sk, ss_item_sk) AS t WHERE r <= 5;
-- name: stock_change
SELECT inv_warehouse_sk, sum(abs(change)) AS moved FROM (SELECT inv_warehouse_sk,
inv_quantity_on_hand - lag(inv_quantity_on_hand) OVER (PARTITION BY inv_item_sk, inv_warehouse_sk ORDER BY inv_date_sk) AS change FROM inventory) AS t GROUP BY inv_warehouse_sk;
-- name: stock_spread
SELECT inv_item_sk, stddev(inv_quantity_on_hand) AS s, min(inv_quantity_on_hand) AS low FROM inventory GROUP BY inv_item_sk;
-- name: stock_gaps
SELECT inv_date_sk, count(*) - count(inv_quantity_on_hand) AS unknown FROM inventory GROUP BY inv_date_sk;
-- name: median_price
SELECT ss_store_sk, median(CAST(ss_sales_price AS DOUBLE)) AS m FROM store_sales GROUP BY ss_store_sk;
-- name: correlation
SELECT corr(CAST(ss_list_price AS DOUBLE), CAST(ss_net_profit AS DOUBLE)) AS r FROM store_sales;
-- name: margins
SELECT cs_order_number, cs_item_sk, round(CAST(cs_net_profit AS DOUBLE) / nullif(CAST(cs_net_paid AS DOUBLE), 0), 3) AS margin FROM catalog_sales;
-- name: shipping
SELECT cs_ship_mode_sk, avg(cs_ship_date_sk - cs_sold_date_sk) AS days, max(cs_ship_date_sk - cs_sold_date_sk) AS worst FROM catalog_sales GROUP BY cs_ship_mode_sk;
-- name: weekdays
SELECT d_day_name, t_hour, count(*) AS n FROM web_sales JOIN date_dim ON ws_sold_date_sk = d_date_sk JOIN time_dim ON ws_sold_time_sk = t_time_sk GROUP BY d_day_name, t_hour;
-- name: by_state
SELECT ca_state, cd_gender, sum(cs_net_paid) AS paid FROM catalog_sales JOIN customer_address ON cs_bill_addr_sk = ca_address_sk
JOIN customer_demographics ON cs_bill_cdemo_sk = cd_demo_sk GROUP BY ca_state, cd_gender;
-- name: domains
SELECT lower(split_part(c_email_address, '.', 3)) AS domain, count(*) AS n FROM customer GROUP BY domain;
-- name: full_names
SELECT c_customer_sk, upper(c_last_name) || ', ' || c_first_name AS name FROM customer;
-- name: namesakes
SELECT c_first_name, c_last_name, count(*) AS n FROM customer GROUP BY c_first_name, c_last_name HAVING count(*) > 1;
-- name: described
SELECT sum(ss_net_paid) AS paid FROM store_sales JOIN item ON ss_item_sk = i_item_sk WHERE i_item_desc ILIKE '%important%';
-- name: profile
SELECT cd_education_status, cd_marital_status, cd_credit_rating, count(*) AS n, avg(cd_purchase_estimate) AS e FROM customer_demographics GROUP BY cd_education_status, cd_marital_status, cd_credit_rating;
-- name: first_order
SELECT first_day, count(*) AS n FROM (SELECT cs_bill_customer_sk, min(cs_sold_date_sk) AS first_day FROM catalog_sales GROUP BY cs_bill_customer_sk) AS t GROUP BY first_day;
-- name: cumulative
SELECT ws_order_number, ws_item_sk, sum(ws_quantity) OVER (PARTITION BY ws_bill_customer_sk ORDER BY ws_order_number, ws_item_sk) AS so_far FROM web_sales;
-- name: deciles
SELECT decile, sum(paid) AS paid FROM (SELECT paid, ntile(10) OVER (ORDER BY paid) AS decile FROM (SELECT sum(ss_net_paid) AS paid FROM store_sales
WHERE ss_net_paid IS NOT NULL GROUP BY ss_ticket_number) AS a) AS b GROUP BY decile;
-- name: above_mean
SELECT count(*) AS n FROM store_sales s JOIN (SELECT ss_item_sk AS item, avg(ss_quantity) AS mean FROM store_sales GROUP BY ss_item_sk) m ON s.ss_item_sk = m.item WHERE s.ss_quantity > 1.5 * m.mean;
-- name: together
SELECT count(*) AS n FROM web_sales a JOIN web_sales b ON a.ws_order_number = b.ws_order_number AND a.ws_item_sk < b.ws_item_sk;
-- name: channels
SELECT item, sum(q) AS q FROM (SELECT ss_item_sk AS item, ss_quantity AS q FROM store_sales UNION ALL SELECT cs_item_sk, cs_quantity FROM catalog_sales
UNION ALL SELECT ws_item_sk, ws_quantity FROM web_sales) AS t GROUP BY item;
-- name: worst_losses
SELECT * FROM catalog_sales WHERE cs_net_profit IS NOT NULL ORDER BY cs_net_profit, cs_order_number, cs_item_sk LIMIT 50;
-- name: coupons
SELECT * FROM store_sales WHERE ss_coupon_amt > 100 AND ss_quantity BETWEEN 10 AND 60;
