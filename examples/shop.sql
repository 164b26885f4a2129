-- An invented tea shop. To make the database again: sqlite3 shop.sqlite < shop.sql
PRAGMA page_size = 1024;

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, town TEXT NOT NULL);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, category TEXT NOT NULL, price REAL NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    product_id INTEGER NOT NULL REFERENCES products (id),
    quantity INTEGER NOT NULL,
    ordered_on TEXT NOT NULL,
    status TEXT NOT NULL
);

INSERT INTO customers VALUES
    (1, 'Harbour Cafe', 'Bergen'), (2, 'Hotel Birch', 'Oslo'), (3, 'The Reading Room', 'Oslo'),
    (4, 'North Bakery', 'Tromsø'), (5, 'Funicular Kiosk', 'Bergen'), (6, 'Old Mill Inn', 'Trondheim');

INSERT INTO products VALUES
    (1, 'Assam', 'tea', 8.5), (2, 'Sencha', 'tea', 12), (3, 'Rooibos', 'tea', 7),
    (4, 'Glass teapot', 'equipment', 32), (5, 'Steel strainer', 'equipment', 6.5);

INSERT INTO orders VALUES
    (1, 2, 1, 10, '2025-04-03', 'delivered'),
    (2, 1, 2, 4, '2025-04-09', 'delivered'),
    (3, 4, 3, 6, '2025-04-15', 'cancelled'),
    (4, 3, 4, 1, '2025-04-22', 'delivered'),
    (5, 5, 5, 8, '2025-04-28', 'delivered'),
    (6, 1, 1, 12, '2025-05-02', 'delivered'),
    (7, 2, 4, 9, '2025-05-06', 'cancelled'),
    (8, 3, 2, 5, '2025-05-08', 'delivered'),
    (9, 4, 1, 6, '2025-05-13', 'delivered'),
    (10, 5, 4, 3, '2025-05-19', 'delivered'),
    (11, 2, 3, 10, '2025-05-21', 'delivered'),
    (12, 1, 5, 4, '2025-05-27', 'delivered'),
    (13, 3, 1, 2, '2025-05-30', 'cancelled'),
    (14, 4, 2, 7, '2025-06-04', 'delivered'),
    (15, 2, 2, 6, '2025-06-11', 'delivered'),
    (16, 5, 3, 5, '2025-06-18', 'delivered');
