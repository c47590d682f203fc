-- Inserts, indexes, joins, sorts and updates. @rows is set by the caller.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT, price REAL);
CREATE TABLE sale(item INTEGER, day INTEGER, amount INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < @rows)
INSERT INTO item SELECT i, i * 7919 % 97, printf('item-%x', i * 2654435761 % 1000003), i % 500 / 4.0 FROM n;
INSERT INTO sale SELECT id * 48271 % @rows + 1, id * 31 % 365, id % 9 + 1 FROM item;
INSERT INTO sale SELECT id * 16807 % @rows + 1, id * 17 % 365, id % 5 + 1 FROM item;
CREATE INDEX item_name ON item(name);
CREATE INDEX sale_item ON sale(item, day);
SELECT kind, round(sum(price * amount)) FROM item JOIN sale ON sale.item = id GROUP BY kind ORDER BY 2 DESC LIMIT 3;
SELECT count(*) FROM item WHERE name LIKE '%a%b%';
UPDATE item SET price = price * 1.1, name = upper(name) WHERE kind % 3 = 0;
DELETE FROM sale WHERE day % 4 = 0;
SELECT day, count(DISTINCT item) FROM sale GROUP BY day ORDER BY 2 DESC, 1 LIMIT 3;
