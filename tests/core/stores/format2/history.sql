BEGIN TRANSACTION;
CREATE TABLE assets (
        pipeline TEXT, name TEXT, step TEXT NOT NULL, settings TEXT NOT NULL,
        PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
INSERT INTO "assets" VALUES('default','broken','broken','[[],[],null,null]');
INSERT INTO "assets" VALUES('default','large','large','[[],[],null,null]');
INSERT INTO "assets" VALUES('default','small','small','[[],[],null,null]');
INSERT INTO "assets" VALUES('keys','site','site','[[],[],null,null]');
CREATE TABLE automations (
        pipeline TEXT, name TEXT, is_on INTEGER, last_time REAL, cursor TEXT,
        PRIMARY KEY (pipeline, name)
    );
INSERT INTO "automations" VALUES('keys','watch',NULL,1.79891014311868190763e+09,'c');
CREATE TABLE daemons (pipeline TEXT PRIMARY KEY, owner TEXT NOT NULL);
INSERT INTO "daemons" VALUES('keys','0a5556667a892ef5');
CREATE TABLE deletions (
        pipeline TEXT, name TEXT, time INTEGER NOT NULL, PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
CREATE TABLE dynamic_keys (
        pipeline TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, UNIQUE (pipeline, name, key)
    );
INSERT INTO "dynamic_keys" VALUES('keys','sites','a');
INSERT INTO "dynamic_keys" VALUES('keys','sites','b');
CREATE TABLE events (
        id INTEGER PRIMARY KEY, run INTEGER NOT NULL, type TEXT NOT NULL, step TEXT, asset TEXT,
        body TEXT NOT NULL
    , leg TEXT, part TEXT);
INSERT INTO "events" VALUES(1,1,'RunStart',NULL,NULL,'{"time":1798910142974017293,"run_id":"first","steps":[{"key":"small","kind":"single","outputs":["small"],"after":[],"parent":null,"kinds":[],"group":null},{"key":"large","kind":"single","outputs":["large"],"after":[],"parent":null,"kinds":[],"group":null},{"key":"broken","kind":"single","outputs":["broken"],"after":[],"parent":null,"kinds":[],"group":null}],"job":null,"tags":[["team","x"]],"action":null}',NULL,NULL);
INSERT INTO "events" VALUES(2,1,'StepStart','small',NULL,'{"time":1798910143102750905,"step":"small","attempt":1,"place":"in process"}',NULL,NULL);
INSERT INTO "events" VALUES(3,1,'Printed','small',NULL,'{"time":1798910143102950007,"step":"small","stream":"stdout","text":"hello\n","hook":null}',NULL,NULL);
INSERT INTO "events" VALUES(4,1,'Materialization','small','small','{"time":1798910143104435307,"step":"small","asset":"small","preview":{"type":"dict","text":"{''point'': Point(x=3)}"},"metadata":{"rows":{"kind":"Int","value":1}},"data_version":"v1","code_version":null,"input_data_versions":[],"tags":[],"partition":null}',NULL,NULL);
INSERT INTO "events" VALUES(5,1,'StepSuccess','small',NULL,'{"time":1798910143106191074,"step":"small"}',NULL,NULL);
INSERT INTO "events" VALUES(6,1,'StepStart','large',NULL,'{"time":1798910143106280171,"step":"large","attempt":1,"place":"in process"}',NULL,NULL);
INSERT INTO "events" VALUES(7,1,'Materialization','large','large','{"time":1798910143108999440,"step":"large","asset":"large","preview":{"type":"ndarray","text":"ndarray of 2,500","table":{"columns":["0"],"types":["int64"],"rows":[["0"],["1"],["2"],["3"],["4"],["5"]],"shape":[2500]}},"metadata":{},"data_version":"9f1ae379cc9111b60401e903a9b757ce","code_version":null,"input_data_versions":[],"tags":[],"partition":null}',NULL,NULL);
INSERT INTO "events" VALUES(8,1,'StepSuccess','large',NULL,'{"time":1798910143109591519,"step":"large"}',NULL,NULL);
INSERT INTO "events" VALUES(9,1,'StepStart','broken',NULL,'{"time":1798910143109933439,"step":"broken","attempt":1,"place":"in process"}',NULL,NULL);
INSERT INTO "events" VALUES(10,1,'StepFailure','broken',NULL,'{"time":1798910143110847500,"step":"broken","failure":{"error":"ZeroDivisionError: division by zero","reason":"error","frames":[{"place":"g.py","line":8,"function":"broken","source":[[8,"def broken(): return 1/0"]]}]}}',NULL,NULL);
INSERT INTO "events" VALUES(11,1,'RunEnd',NULL,NULL,'{"time":1798910143112497548,"status":"Failure"}',NULL,NULL);
INSERT INTO "events" VALUES(12,2,'RunStart',NULL,NULL,'{"time":1798910143121721062,"run_id":"3f9f63340c1997af","steps":[{"key":"site","kind":"single","outputs":["site"],"after":[],"parent":null,"kinds":[],"group":null}],"job":null,"tags":[],"action":null}',NULL,NULL);
INSERT INTO "events" VALUES(13,2,'Partitioned','site',NULL,'{"time":1798910143122101975,"step":"site","instances":{"site@a\u2026b":["a","b"]},"kept":0}',NULL,NULL);
INSERT INTO "events" VALUES(14,2,'StepStart','site@a…b',NULL,'{"time":1798910143133558991,"step":"site@a\u2026b","attempt":1,"place":"in process"}','3f9f63340c1997af-1','null');
INSERT INTO "events" VALUES(15,2,'Materialization','site@a','site','{"time":1798910143136594843,"step":"site@a","asset":"site","preview":{"type":"str","text":"''A''"},"metadata":{},"data_version":"559b702e1c0d1b3b1614658862a42a1b","code_version":null,"input_data_versions":[],"tags":[],"partition":"a"}','3f9f63340c1997af-1','["a"]');
INSERT INTO "events" VALUES(16,2,'Materialization','site@b','site','{"time":1798910143136630540,"step":"site@b","asset":"site","preview":{"type":"str","text":"''B''"},"metadata":{},"data_version":"a008a7faed9c739956d68fec99dcbcf4","code_version":null,"input_data_versions":[],"tags":[],"partition":"b"}','3f9f63340c1997af-1','["b"]');
INSERT INTO "events" VALUES(17,2,'StepSuccess','site@a…b',NULL,'{"time":1798910143138441410,"step":"site@a\u2026b"}','3f9f63340c1997af-1','null');
INSERT INTO "events" VALUES(18,2,'RunEnd',NULL,NULL,'{"time":1798910143142075021,"status":"Success"}',NULL,NULL);
CREATE TABLE failures (
        pipeline TEXT, step TEXT, recipe TEXT NOT NULL, error TEXT NOT NULL, evidence TEXT,
        PRIMARY KEY (pipeline, step)
    ) WITHOUT ROWID;
INSERT INTO "failures" VALUES('default','broken','ffd95e0e9f36017b90b06b560114119f','ZeroDivisionError: division by zero','[[],[],false,true,null]');
CREATE TABLE files (path TEXT PRIMARY KEY, signature TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE latest (
        pipeline TEXT, name TEXT, run INTEGER NOT NULL, step TEXT NOT NULL, renewed_in INTEGER, renewed_by TEXT,
        PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
INSERT INTO "latest" VALUES('default','large',1,'large',NULL,NULL);
INSERT INTO "latest" VALUES('default','small',1,'small',NULL,NULL);
INSERT INTO "latest" VALUES('keys','site@a',2,'site@a',NULL,NULL);
INSERT INTO "latest" VALUES('keys','site@b',2,'site@b',NULL,NULL);
CREATE TABLE outputs (
        run INTEGER NOT NULL, step TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL,
        data_version TEXT, is_handled INTEGER NOT NULL, size INTEGER, file TEXT, inline BLOB,
        UNIQUE (run, step, name)
    );
INSERT INTO "outputs" VALUES(1,'small','small','3636aa789ef88cb0038b684023faaf7c','v1',0,115,NULL,X'5249564552530100010000005F0000000000000080059554000000000000007D948C05706F696E74948C177269766572732E7069636B6C696E672E72656275696C64948C056E616D65649493948C085F5F6D61696E5F5F948C05506F696E7494869452942981947D948C0178944B037362732E');
INSERT INTO "outputs" VALUES(1,'large','large','9f1ae379cc9111b60401e903a9b757ce','9f1ae379cc9111b60401e903a9b757ce',0,20192,'1/586929c5118d9bf0966c3110',NULL);
INSERT INTO "outputs" VALUES(2,'site@a','site@a','559b702e1c0d1b3b1614658862a42a1b','559b702e1c0d1b3b1614658862a42a1b',0,36,NULL,X'524956455253010001000000100000000000000080059505000000000000008C0141942E');
INSERT INTO "outputs" VALUES(2,'site@b','site@b','a008a7faed9c739956d68fec99dcbcf4','a008a7faed9c739956d68fec99dcbcf4',0,36,NULL,X'524956455253010001000000100000000000000080059505000000000000008C0142942E');
CREATE TABLE results (
        run INTEGER NOT NULL, step TEXT NOT NULL, time INTEGER NOT NULL, recipe TEXT,
        evidence TEXT NOT NULL, makeup TEXT NOT NULL, UNIQUE (run, step)
    );
INSERT INTO "results" VALUES(1,'small',1798910143105149414,'70c13c93db6f847a0c390bd9e23c051f','[[],[],false,true,null]','[{"small":"b68be777719ef95bade64dc28223481a","Point":"14914d80c95cb9275d405668105a2254","Point.(fields)":"50daf72d0c5d5b88a9f94eb7abe5440a","Point.__repr__":"8c2a103153da8e09166ca4e3c33c66a8","Point.__match_args__":"d03d09de9910bf9dc418bfeb45ab314b","Point.__init__":"ac9e59c7a07c84a5af36a62951bdd844","Point.__hash__":"d59bf36b411cde6f6435c1686d09b718","Point.__eq__":"c263614fed1d749a13b14c92b1b1b9da","rs":"e0d57cf95a5a067cae84f18efc4b7d6e","the version of Python":"07b591b7883b441bbcb0f8e810d5e430"},{}]');
INSERT INTO "results" VALUES(1,'large',1798910143109445285,'e6e00cd27a391e727ea86318484f956f','[[],[],false,true,null]','[{"large":"d5baf5e32726f73b55d451be557eecdc","np":"9d7f1d7e90f270bb69a71ad783ec22ab","the version of Python":"07b591b7883b441bbcb0f8e810d5e430","the version of numpy":"a33350f44bdb8dd5b4ab2f79e4f03af7"},{}]');
INSERT INTO "results" VALUES(2,'site@a',1798910143136974333,'ec97a006427e08fafb9f6dd8eb0cfdb1','[[],[],false,true,null]','[{"<lambda>":"93a51467853be16baf3935bd80011336","the version of Python":"07b591b7883b441bbcb0f8e810d5e430"},{}]');
INSERT INTO "results" VALUES(2,'site@b',1798910143137592050,'699047774146838a5f1d5db11c0fcebf','[[],[],false,true,null]','[{"<lambda>":"93a51467853be16baf3935bd80011336","the version of Python":"07b591b7883b441bbcb0f8e810d5e430"},{}]');
CREATE TABLE rewrites (
        path TEXT, after INTEGER, before INTEGER, PRIMARY KEY (path, after, before)
    ) WITHOUT ROWID;
CREATE TABLE run_keys (
        pipeline TEXT, name TEXT, key TEXT, PRIMARY KEY (pipeline, name, key)
    ) WITHOUT ROWID;
INSERT INTO "run_keys" VALUES('keys','watch','k');
CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, pipeline TEXT NOT NULL, job TEXT,
        status TEXT NOT NULL, start_time INTEGER NOT NULL, end_time INTEGER, owner TEXT NOT NULL,
        cancel_requested INTEGER NOT NULL DEFAULT 0, tags TEXT NOT NULL, nodes TEXT NOT NULL
    , parent INTEGER, action TEXT, part TEXT, priority INTEGER NOT NULL DEFAULT 0, launched_by TEXT NOT NULL DEFAULT 'manual', details TEXT, request TEXT);
INSERT INTO "runs" VALUES(1,'first','default',NULL,'Failure',1798910142974301254,1798910143112497548,'8e1aeaf6a356ace2',0,'[["team","x"]]','["small","large","broken"]',NULL,NULL,NULL,0,'manual',NULL,NULL);
INSERT INTO "runs" VALUES(2,'3f9f63340c1997af','keys',NULL,'Success',1798910143121843411,1798910143142075021,'dd72ff087f3e7a70',0,'[]','["site"]',NULL,NULL,NULL,-10,'sensor:watch','{"keys":["a","b"],"is_multi":false,"runs":1,"request":{"include_upstream":false,"only_stale":false,"force":false,"stop_on_failure":false,"backfill_width":4,"named":["site"],"strategy":["single_run",[],[]],"had_config":false}}','{"job":null,"action":null,"only_stale":false,"stop_on_failure":false,"backfill_width":4,"trusts_observations":false,"named":["site"],"force":false,"keys":{"site":["a","b"]},"strategy":["single_run",[],[]]}');
INSERT INTO "runs" VALUES(3,'3f9f63340c1997af-1','keys',NULL,'Success',1798910143133268347,1798910143138415140,'dd72ff087f3e7a70',0,'[]','["site"]',2,NULL,'["a","b"]',-10,'backfill:3f9f63340c1997af','{"a":"completed","b":"completed"}',NULL);
CREATE TABLE slots (
        pool TEXT NOT NULL, amount INTEGER NOT NULL, run INTEGER NOT NULL, step TEXT NOT NULL
    , part TEXT);
CREATE TABLE texts (label TEXT, digest TEXT, text TEXT NOT NULL, UNIQUE (label, digest));
INSERT INTO "texts" VALUES('small','b68be777719ef95bade64dc28223481a','def small():
    print("hello"); return rs.Output({"point":Point(3)},data_version="v1",metadata={"rows":1})
');
INSERT INTO "texts" VALUES('Point.(fields)','50daf72d0c5d5b88a9f94eb7abe5440a','("{''x'': <class ''int''>}", (''x'', {}))');
INSERT INTO "texts" VALUES('Point.__match_args__','d03d09de9910bf9dc418bfeb45ab314b','(''x'',)');
INSERT INTO "texts" VALUES('Point.__hash__','d59bf36b411cde6f6435c1686d09b718','None');
INSERT INTO "texts" VALUES('the version of Python','07b591b7883b441bbcb0f8e810d5e430','3.11');
INSERT INTO "texts" VALUES('large','d5baf5e32726f73b55d451be557eecdc','def large(): return np.arange(2500)
');
INSERT INTO "texts" VALUES('the version of numpy','a33350f44bdb8dd5b4ab2f79e4f03af7','2.4.6');
INSERT INTO "texts" VALUES('<lambda>','93a51467853be16baf3935bd80011336','site=rs.Asset(lambda ctx:{k:k.upper() for k in ("a","b")},name="site",partitions_def=rs.PartitionsDefinition.dynamic("sites"))
');
CREATE TABLE ticks (
        id INTEGER PRIMARY KEY, pipeline TEXT NOT NULL, name TEXT NOT NULL, time INTEGER NOT NULL,
        status TEXT NOT NULL, message TEXT NOT NULL, runs TEXT NOT NULL, logs TEXT NOT NULL
    );
INSERT INTO "ticks" VALUES(1,'keys','watch',1798910143118681856,'Success','','["3f9f63340c1997af"]','');
CREATE TABLE unswept (run INTEGER PRIMARY KEY);
CREATE INDEX runs_by_pipeline ON runs (pipeline);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX events_by_run ON events (run);
CREATE INDEX events_by_step ON events (step, run);
CREATE INDEX outputs_in_files ON outputs (run, step, size) WHERE file IS NOT NULL;
CREATE INDEX results_by_recipe ON results (recipe, run);
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX events_by_leg ON events (leg) WHERE leg IS NOT NULL;
CREATE INDEX ticks_by_name ON ticks (pipeline, name);
COMMIT;
PRAGMA user_version = 2;
