-- Further questions of the web log of `events`.

-- name: mode_text
SELECT region, mode(phrase) AS m FROM events WHERE region < 50 GROUP BY region HAVING count(*) > 5000;
-- name: strftime
SELECT strftime(ts, '%Y-%m-%d %H') AS h, count(*) AS n FROM events GROUP BY h;
-- name: strptime
SELECT max(strptime(strftime(ts, '%d/%m/%Y %H:%M'), '%d/%m/%Y %H:%M')) AS t FROM events;
-- name: extract
SELECT regexp_extract(url, 'id=(\d+)', 1) AS i, count(*) AS n FROM events WHERE status = 304 GROUP BY i;
-- name: matches
SELECT count(*) AS n FROM events WHERE regexp_matches(title, '(?i)shop|news');
-- name: replace
SELECT sum(length(replace(url, 'https://www.', ''))) AS n FROM events;
-- name: position
SELECT avg(strpos(url, '?id')) AS n, sum(length(trim(title))) AS l FROM events;
-- name: words
SELECT w, count(*) AS n FROM (SELECT unnest(string_split(lower(title), ' ')) AS w FROM events WHERE mobile) GROUP BY w;
-- name: md5
SELECT count(DISTINCT left(md5(url), 4)) AS n FROM events WHERE mobile;
-- name: lpad
SELECT max(lpad(CAST(site AS VARCHAR), 6, '0') || '-' || currency) AS m FROM events;
-- name: case_text
SELECT CASE WHEN url LIKE '%.com/%' THEN 'com' WHEN url LIKE '%.org/%' THEN 'org' ELSE 'other' END AS k, avg(bytes) AS b FROM events GROUP BY k;
-- name: lists
SELECT user_id, list(site ORDER BY ts) AS l FROM events GROUP BY user_id;
-- name: list_fns
SELECT sum(len(list_distinct(tags))) AS a, count(*) FILTER (WHERE list_sort(tags)[1] = 'shop') AS b FROM events;
-- name: lambda
SELECT sum(len(list_filter(tags, lambda t: length(t) > 4))) AS n FROM events;
-- name: tag_sets
SELECT tags, count(*) AS n FROM events GROUP BY tags;
-- name: joined
SELECT array_to_string(tags, ',') AS t, count(*) AS n FROM events WHERE mobile GROUP BY t;
-- name: ranks
SELECT id, rank() OVER (PARTITION BY region ORDER BY bytes DESC) AS r, ntile(10) OVER (PARTITION BY region ORDER BY bytes DESC, id) AS d FROM events;
-- name: range_frame
SELECT id, count(*) OVER (PARTITION BY site ORDER BY ts RANGE BETWEEN INTERVAL 1 HOUR PRECEDING AND CURRENT ROW) AS n FROM events;
-- name: lead_text
SELECT count(*) AS n FROM (SELECT url, lead(referer) OVER (PARTITION BY user_id ORDER BY ts) AS r FROM events) WHERE r = url;
-- name: moving_max
SELECT id, max(bytes) OVER w AS m, stddev(seconds) OVER w AS s FROM events WINDOW w AS (PARTITION BY region ORDER BY ts ROWS 99 PRECEDING);
-- name: ffill
SELECT id, last_value(price IGNORE NULLS) OVER (PARTITION BY currency ORDER BY ts) AS p FROM events;
-- name: pivot
SELECT CAST(ts AS DATE) AS d, count(*) FILTER (WHERE status = 200) AS ok, count(*) FILTER (WHERE status = 404) AS missing, sum(CASE WHEN mobile THEN bytes END) AS b, avg(CASE WHEN currency = 'EUR' THEN price END) AS p FROM events GROUP BY d;
-- name: dau
SELECT date_trunc('day', ts) AS d, count(DISTINCT user_id) AS u, count(DISTINCT ip) AS i FROM events GROUP BY d;
-- name: retention
WITH f AS (SELECT user_id, min(CAST(ts AS DATE)) AS d FROM events GROUP BY user_id)
SELECT d, date_diff('day', d, CAST(ts AS DATE)) AS age, count(DISTINCT user_id) AS n FROM events JOIN f USING (user_id) GROUP BY ALL;
-- name: funnel
SELECT count(DISTINCT a.user_id) AS n FROM events a JOIN events b ON a.user_id = b.user_id AND b.ts > a.ts AND b.ts < a.ts + INTERVAL 1 HOUR WHERE a.status = 404 AND b.status = 500;
-- name: anti
SELECT count(*) AS n FROM users WHERE user_id NOT IN (SELECT user_id FROM events WHERE mobile);
-- name: except
SELECT count(*) AS n FROM (SELECT url FROM events EXCEPT SELECT referer FROM events);
-- name: distinct_on
SELECT DISTINCT ON (site) site, url, ts FROM events ORDER BY site, ts DESC;
-- name: median
SELECT median(bytes) AS m, quantile_cont(seconds, [0.1, 0.5, 0.9])[3] AS q, mad(seconds) AS d FROM events;
-- name: hist
SELECT floor(log10(bytes + 1) * 10) AS b, count(*) AS n FROM events GROUP BY b;
-- name: histogram
SELECT currency, CAST(histogram(status) AS VARCHAR) AS h FROM events GROUP BY currency;
-- name: domain
SELECT split_part(mail, '@', 2) AS d, count(*) AS n, sum(bytes) AS b FROM events JOIN users USING (user_id) GROUP BY d;
-- name: to_json
SELECT max(length(CAST(to_json({'id': id, 'url': url, 'tags': tags}) AS VARCHAR))) AS n FROM events WHERE mobile;
-- name: doubles
SELECT sum(CAST(CAST(seconds AS VARCHAR) AS DOUBLE)) AS s, max(CAST(price AS VARCHAR)) AS p FROM events;
-- name: printf
SELECT max(printf('%05d/%s/%.2f', site, currency, seconds)) AS m FROM events WHERE mobile;
-- name: bucket
SELECT time_bucket(INTERVAL 15 MINUTES, ts) AS t, dayname(ts) AS d, max(seconds) AS m FROM events GROUP BY ALL;
-- name: levenshtein
SELECT avg(levenshtein(phrase, 'shop news')) AS l FROM events WHERE phrase <> '';
-- name: paging
SELECT id, title FROM events ORDER BY title DESC, id LIMIT 50 OFFSET 100000;
-- name: in_list
SELECT count(*) AS n FROM events WHERE lower(phrase) IN ('shop news', 'news shop', 'search shop') OR starts_with(referer, 'https://www.shop');
-- name: firsts
SELECT site, first(title ORDER BY ts) AS a, max_by(url, bytes * 10000000 + id) AS b, bool_or(mobile) AS c FROM events GROUP BY site;
-- name: agg_distinct
SELECT site, string_agg(DISTINCT currency, ',' ORDER BY currency) AS c FROM events GROUP BY site;
-- name: correlated
SELECT count(*) AS n FROM events e WHERE bytes > 3 * (SELECT avg(bytes) FROM events WHERE site = e.site);
-- name: union
SELECT count(*) AS n FROM (SELECT ip, site FROM events UNION SELECT ip + 1, site FROM events WHERE mobile);
-- name: stats
SELECT region, corr(bytes, seconds) AS c, skewness(seconds) AS s, entropy(status) AS e FROM events GROUP BY region;
