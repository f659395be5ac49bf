BEGIN TRANSACTION;
CREATE TABLE assets (
        pipeline TEXT, name TEXT, step TEXT NOT NULL, settings TEXT NOT NULL,
        PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
INSERT INTO "assets" VALUES('default','broken','broken','[[],[],null,null]');
INSERT INTO "assets" VALUES('default','large','large','[[],[],null,null]');
INSERT INTO "assets" VALUES('default','small','small','[[],[],null,null]');
CREATE TABLE events (
        id INTEGER PRIMARY KEY, run INTEGER NOT NULL, type TEXT NOT NULL, step TEXT, asset TEXT,
        body TEXT NOT NULL
    );
INSERT INTO "events" VALUES(1,1,'RunStart',NULL,NULL,'{"time":1798900521265008899,"run_id":"first","steps":[{"key":"small","kind":"single","outputs":["small"],"after":[],"parent":null,"kinds":[],"group":null},{"key":"large","kind":"single","outputs":["large"],"after":["small"],"parent":null,"kinds":[],"group":null},{"key":"broken","kind":"single","outputs":["broken"],"after":[],"parent":null,"kinds":[],"group":null}],"job":null,"tags":[["team","x"]]}');
INSERT INTO "events" VALUES(2,1,'StepStart','small',NULL,'{"time":1798900521384803849,"step":"small","attempt":1,"place":"worker 1"}');
INSERT INTO "events" VALUES(3,1,'StepStart','broken',NULL,'{"time":1798900521408959083,"step":"broken","attempt":1,"place":"worker 2"}');
INSERT INTO "events" VALUES(4,1,'Printed','small',NULL,'{"time":1798900522622737677,"step":"small","stream":"stdout","text":"hello\n","hook":null}');
INSERT INTO "events" VALUES(5,1,'Materialization','small','small','{"time":1798900522622121834,"step":"small","asset":"small","preview":{"type":"dict","text":"{''point'': Point(x=3)}"},"metadata":{"rows":{"kind":"Int","value":1}},"data_version":"v1","code_version":null,"input_data_versions":[],"tags":[]}');
INSERT INTO "events" VALUES(6,1,'StepSuccess','small',NULL,'{"time":1798900522624025988,"step":"small"}');
INSERT INTO "events" VALUES(7,1,'StepStart','large',NULL,'{"time":1798900522624128660,"step":"large","attempt":1,"place":"worker 1"}');
INSERT INTO "events" VALUES(8,1,'StepFailure','broken',NULL,'{"time":1798900522631667511,"step":"broken","failure":{"error":"ZeroDivisionError: division by zero","reason":"error","frames":[{"place":"make.py","line":20,"function":"broken","source":[[18,"@rs.Asset"],[19,"def broken():"],[20,"    return 1 / 0"]]}]}}');
INSERT INTO "events" VALUES(9,1,'Materialization','large','large','{"time":1798900522789749958,"step":"large","asset":"large","preview":{"type":"ndarray","text":"ndarray of 2,500","table":{"columns":["0"],"types":["int64"],"rows":[["0"],["1"],["2"],["3"],["4"],["5"]],"shape":[2500]}},"metadata":{},"data_version":"9f1ae379cc9111b60401e903a9b757ce","code_version":null,"input_data_versions":[["small","v1"]],"tags":[]}');
INSERT INTO "events" VALUES(10,1,'StepSuccess','large',NULL,'{"time":1798900522801927742,"step":"large"}');
INSERT INTO "events" VALUES(11,1,'RunEnd',NULL,NULL,'{"time":1798900522803049362,"status":"Failure"}');
CREATE TABLE failures (
        pipeline TEXT, step TEXT, recipe TEXT NOT NULL, error TEXT NOT NULL,
        PRIMARY KEY (pipeline, step)
    ) WITHOUT ROWID;
INSERT INTO "failures" VALUES('default','broken','25b0bd0e1597058ab70bcbb303c16a47','ZeroDivisionError: division by zero');
CREATE TABLE files (path TEXT PRIMARY KEY, signature TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE latest (
        pipeline TEXT, name TEXT, run INTEGER NOT NULL, step TEXT NOT NULL,
        PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
INSERT INTO "latest" VALUES('default','large',1,'large');
INSERT INTO "latest" VALUES('default','small',1,'small');
CREATE TABLE outputs (
        run INTEGER NOT NULL, step TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL,
        data_version TEXT, is_handled INTEGER NOT NULL, size INTEGER, file TEXT, inline BLOB,
        UNIQUE (run, step, name)
    );
INSERT INTO "outputs" VALUES(1,'small','small','3636aa789ef88cb0038b684023faaf7c','v1',0,115,NULL,X'5249564552530100010000005F0000000000000080059554000000000000007D948C05706F696E74948C177269766572732E7069636B6C696E672E72656275696C64948C056E616D65649493948C085F5F6D61696E5F5F948C05506F696E7494869452942981947D948C0178944B037362732E');
INSERT INTO "outputs" VALUES(1,'large','large','9f1ae379cc9111b60401e903a9b757ce','9f1ae379cc9111b60401e903a9b757ce',0,20192,'1/c0d800d50d016026f0741eb2',NULL);
CREATE TABLE results (
        run INTEGER NOT NULL, step TEXT NOT NULL, time INTEGER NOT NULL, recipe TEXT,
        evidence TEXT NOT NULL, makeup TEXT NOT NULL, UNIQUE (run, step)
    );
INSERT INTO "results" VALUES(1,'small',1798900522623029132,'16609170d66396eb344c9eae6785f569','[[],[],false,true]','[{"small":"c3b0ed30b681dbbde1f366417097fa32","Point":"14914d80c95cb9275d405668105a2254","Point.(fields)":"50daf72d0c5d5b88a9f94eb7abe5440a","Point.__repr__":"8c2a103153da8e09166ca4e3c33c66a8","Point.__match_args__":"d03d09de9910bf9dc418bfeb45ab314b","Point.__init__":"ac9e59c7a07c84a5af36a62951bdd844","Point.__hash__":"d59bf36b411cde6f6435c1686d09b718","Point.__eq__":"c263614fed1d749a13b14c92b1b1b9da","rs":"e0d57cf95a5a067cae84f18efc4b7d6e","the version of Python":"07b591b7883b441bbcb0f8e810d5e430"},{}]');
INSERT INTO "results" VALUES(1,'large',1798900522801813638,'b9c0cc95582b00092e0b206f7220f0d1','[[],[],false,true]','[{"large":"3dc2c3df84bc5bec2d4145ad766f312c","np":"9d7f1d7e90f270bb69a71ad783ec22ab","the version of Python":"07b591b7883b441bbcb0f8e810d5e430","the version of numpy":"a33350f44bdb8dd5b4ab2f79e4f03af7"},{"small":"3636aa789ef88cb0038b684023faaf7c"}]');
CREATE TABLE rewrites (
        path TEXT, after INTEGER, before INTEGER, PRIMARY KEY (path, after, before)
    ) WITHOUT ROWID;
CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, pipeline TEXT NOT NULL, job TEXT,
        status TEXT NOT NULL, start_time INTEGER NOT NULL, end_time INTEGER, owner TEXT NOT NULL,
        cancel_requested INTEGER NOT NULL DEFAULT 0, tags TEXT NOT NULL, nodes TEXT NOT NULL
    );
INSERT INTO "runs" VALUES(1,'first','default',NULL,'Failure',1798900521265203353,1798900522803049362,'47760fd36eb808f9',0,'[["team","x"]]','["small","large","broken"]');
CREATE TABLE slots (
        pool TEXT NOT NULL, amount INTEGER NOT NULL, run INTEGER NOT NULL, step TEXT NOT NULL
    );
CREATE TABLE texts (label TEXT, digest TEXT, text TEXT NOT NULL, UNIQUE (label, digest));
INSERT INTO "texts" VALUES('small','c3b0ed30b681dbbde1f366417097fa32','@rs.Asset
def small():
    print("hello")
    return rs.Output({"point": Point(3)}, metadata={"rows": 1}, data_version="v1")
');
INSERT INTO "texts" VALUES('Point.(fields)','50daf72d0c5d5b88a9f94eb7abe5440a','("{''x'': <class ''int''>}", (''x'', {}))');
INSERT INTO "texts" VALUES('Point.__match_args__','d03d09de9910bf9dc418bfeb45ab314b','(''x'',)');
INSERT INTO "texts" VALUES('Point.__hash__','d59bf36b411cde6f6435c1686d09b718','None');
INSERT INTO "texts" VALUES('the version of Python','07b591b7883b441bbcb0f8e810d5e430','3.11');
INSERT INTO "texts" VALUES('large','3dc2c3df84bc5bec2d4145ad766f312c','@rs.Asset
def large(small):
    return np.arange(2500, dtype="int64")
');
INSERT INTO "texts" VALUES('the version of numpy','a33350f44bdb8dd5b4ab2f79e4f03af7','2.4.6');
CREATE TABLE unswept (run INTEGER PRIMARY KEY);
CREATE INDEX runs_by_pipeline ON runs (pipeline);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX events_by_run ON events (run);
CREATE INDEX events_by_step ON events (step, run);
CREATE INDEX outputs_in_files ON outputs (run, step, size) WHERE file IS NOT NULL;
CREATE INDEX results_by_recipe ON results (recipe, run);
COMMIT;
PRAGMA user_version = 1;
