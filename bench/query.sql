CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 500000)
INSERT INTO orders SELECT n, n * 7919 % 50021, printf('item %x', n * 2654435761 % 1000003), n * 31 % 9973 / 7.0 FROM counter;
CREATE INDEX by_customer ON orders(customer, item);
SELECT count(*), max(spent) FROM (SELECT customer, sum(price) AS spent FROM orders GROUP BY customer);
SELECT count(DISTINCT item) FROM orders WHERE item LIKE '%a%';
