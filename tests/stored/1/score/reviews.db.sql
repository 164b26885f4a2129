BEGIN TRANSACTION;
CREATE TABLE reviews (sequence INTEGER PRIMARY KEY, item TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO "reviews" VALUES(1,'wrong','{"item":"wrong","reviewer":"tester","scores":{"grounded":1.0},"note":"Wrong hour.","random":true,"blind":false,"created":"2026-12-25T14:48:05.696340Z"}');
CREATE INDEX reviews_of_item ON reviews (item);
COMMIT;
PRAGMA user_version = 1;
