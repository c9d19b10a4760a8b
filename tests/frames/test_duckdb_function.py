import sys
import uuid
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx
from bloomx._keys.duckdb_type_names import parse_type
from bloomx._keys.duckdb_vectors import VectorLookup
from bloomx.duckdb import register

from support.frames import encoded
from support.libraries import duckdb

RATE = 1e-12
ID = "md5(n::text)::uuid"
SETTINGS = {
    "default": {},
    "large": {"arrow_large_buffer_size": True},
    "views": {"produce_arrow_string_view": True, "arrow_output_version": "1.5"},
    "lossless": {"arrow_lossless_conversion": True},
}
# Each depends on n. The last two are rows.
VALUES = [
    "n % 2 = 0",
    "(n - 100)::tinyint",
    "(18446744073709551615 - n)::ubigint",
    f"{-(2**126)} + n::hugeint",
    f"{2**128 - 1}::uhugeint - n::uhugeint",
    "if(n = 2, 'nan', n / 4)::float",
    "n::decimal(4, 1)",
    "n::decimal(38, 10)",
    "repeat('é', n)",
    "encode(repeat('x', n)) || '\\x00\\xFF'::blob",
    "['UUID', 'a'', b)', 'c'][n % 3 + 1]::enum('UUID', 'a'', b)', 'c')",
    "to_json([n])",
    ID,
    f"{ID}::identifier",
    f"{ID}::text",
    "date '1969-12-25' + n::int",
    *(
        f"(timestamp '1969-12-31' + to_hours(n))::timestamp{unit}"
        for unit in ("", "_s", "_ms", "_ns")
    ),
    "to_hours(n)",
    f"({ID}, n)",
    f"{{'a, \"b\" (': {ID}, 'uuid': 'text', 'with': {2**127}::uhugeint}}",
]
NO_KEYS = [
    "'101'::bit",
    "1::bignum",
    "time '12:00:00'",
    "timetz '12:00:00'",
    "[uuid()]",
    "[1]::int[1]",
    "map {1: 2}",
    "union_value(a := 1)",
    "0.5::decimal",
    "interval 1 month",
    "{'a': '101'::bit}",
    "{'a': {'b': 1}, 'c': 2}",
]


def rows(connection, query, *parameters):
    return connection.execute(query, parameters).fetchall()


def answers(connection, query, *parameters):
    return [answer for (answer,) in rows(connection, query, *parameters)]


def holding(*keys):
    return bloomx.BloomFilter.from_keys(keys, RATE)


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture(scope="module", params=SETTINGS)
def registered(request):
    known = bloomx.BloomFilter(10_000, RATE)
    with duckdb.connect(config=SETTINGS[request.param]) as connection:
        connection.execute("create type identifier as uuid")
        register(connection, "known", known)
        yield connection, known


@pytest.fixture
def database(registered):
    """A connection, and the empty filter that it has as ``known``."""
    registered[1].clear()
    return registered


@pytest.mark.parametrize("value", VALUES)
def test_every_type_gives_the_answers_of_its_relation_and_of_a_set(database, value):
    connection, known = database
    table = f"(select if(n % 7 = 1, null, {value}) as v from range(30) t(n))"
    keys = [tuple(v.values()) if isinstance(v, dict) else v for v in answers(connection, table)]
    known.update(keys[:20:4] + keys[1:3])
    members = set(encoded(keys[:20:4] + keys[1:3]))
    found = answers(connection, f"select known(v) from {table}")
    assert found == [key in members for key in encoded(keys)]
    assert found == known.contains_many(connection.sql(table)).tolist()


def test_arguments_of_all_types_make_one_key(database):
    connection, known = database
    arguments = ", ".join([*VALUES[:-2], "null", "to_timestamp(n)"])
    known.update(connection.sql(f"select {arguments} from range(0, 20, 2) t(n)"))
    found = answers(connection, f"select known({arguments}) from range(20) t(n)")
    assert found == [True, False] * 10


def test_a_zone_and_a_collation_do_not_change_a_key(database):
    connection, known = database
    known.update([(3600 * 10**9, uuid.UUID(int=1), "a")])
    connection.execute("create or replace table names(name text collate nocase)")
    connection.execute("insert into names values ('a'), ('A')")
    key = "timestamptz '1970-01-01 03:00:00+02', ?, name"
    assert answers(connection, f"select known({key}) from names", uuid.UUID(int=1)) == [True, False]


def test_constants_and_parameters(database):
    connection, known = database
    known.update([None, 7, "a", uuid.UUID(int=7), (None, 7)])
    constants = "known(null), known(7.0), known('a'), known(null, 7), known(8), known(7, null)"
    assert rows(connection, f"select {constants}") == [(True,) * 4 + (False,) * 2]
    for key in (None, 7, 8, "a", "b", uuid.UUID(int=7), str(uuid.UUID(int=7))):
        assert answers(connection, "select known(?)", key) == [key in known]


@pytest.mark.parametrize("value", NO_KEYS)
def test_what_is_no_key_gives_the_error_of_contains_many(database, value):
    connection, known = database
    with pytest.raises((TypeError, ValueError)) as expected:
        known.contains_many(connection.sql(f"select {value} as v"))
    with pytest.raises(duckdb.Error) as found:
        rows(connection, f"select known({value})")
    assert str(expected.value).replace("column 'v'", "the column") in str(found.value)


def test_a_variant_is_not_taken_for_the_struct_that_stores_it(database):
    with pytest.raises(duckdb.Error, match="holds variants"):
        rows(database[0], "select known(1::variant)")


def test_the_settings_stay_and_may_change_between_queries(connection):
    before = rows(connection, "select name, value from duckdb_settings()")
    register(connection, "known", holding(uuid.UUID(int=1), "a"))
    assert rows(connection, "select name, value from duckdb_settings()") == before
    for options in SETTINGS.values():
        for option, value in options.items():
            connection.execute(f"set {option} = '{value}'")
        query = "select known(?), known('a'), known('b')"
        assert rows(connection, query, uuid.UUID(int=1)) == [(True, True, False)]


def test_wide_keys(connection):
    register(connection, "known", holding(tuple(range(64)), tuple(range(100))))
    narrow, wide = (", ".join(map(str, range(parts))) for parts in (64, 100))
    assert rows(connection, f"select known({narrow}), known(({wide}))") == [(True, True)]


def test_wherever_an_expression_may_stand(connection):
    register(connection, "known", holding(uuid.UUID(int=1), 1, 3, (1, 1)))
    connection.execute("create table t as select range as key, 1 as k1 from range(4)")
    for query, expected in {
        "select known(row(*columns(*))) from t": [False, True, False, False],
        "select known(max(key)) from t": [True],
        "select known(sum(k1) over (order by key)) from t order by key": [True, False] * 2,
        "select known(unnest([1, 2]))": [True, False],
        "select known((select max(key) from t))": [True],
        "select list_filter([1, 2, 3], lambda n: known(n))": [[1, 3]],
        "select count(*) from t a left join t b on known(a.key, b.key)": [4],
    }.items():
        assert answers(connection, query) == expected, query
    connection.execute("create sequence ids")
    assert answers(connection, "select known(nextval('ids')) from t") == [True, False] * 2
    connection.execute("pragma disable_optimizer")
    assert answers(connection, "select known(?) from t", uuid.UUID(int=1)) == [True] * 4


def test_threads_and_calls_do_not_share_answers(connection):
    connection.execute("set threads = 4")
    connection.execute(f"create table t as select n, {ID} as id from range(400000) t(n)")
    known = bloomx.BloomFilter(300_000, RATE)
    for column in ("n", "id"):
        known.update(connection.sql(f"select {column} from t where hash({column}) % 3 = 0"))
    register(connection, "known", known)
    found = "select n, id, known(n) as a, known(id) as b from t where n < 300000 or hash(n) % 5 > 0"
    wrong = "a != (hash(n) % 3 = 0) or b != (hash(id) % 3 = 0)"
    assert answers(connection, f"select count_if({wrong}) from ({found})") == [0]


def test_a_query_may_fill_the_filter_that_it_asks(connection):
    known = bloomx.BloomFilter(20_000, RATE)
    register(connection, "known", known)
    known.update(connection.sql("select n from range(20000) t(n) where not known(n)"))
    assert known.contains_many(range(20_000)).all()


def test_a_prepared_statement_asks_the_filter_of_the_moment(connection):
    first = bloomx.BloomFilter(10, RATE)
    register(connection, "known", first)
    connection.execute("prepare ask as select known(1), known(2)")
    assert rows(connection, "execute ask") == [(False, False)]
    first.add(1)
    assert rows(connection, "execute ask") == [(True, False)]
    register(connection, "KNOWN", holding(2))
    assert rows(connection, "execute ask") == [(False, True)]


def test_a_filter_is_freed_when_it_is_replaced_or_its_connection_goes():
    connection, filters, functions = duckdb.connect(), [holding(1), holding(2)], []
    references = [weakref.ref(known) for known in filters]
    while filters:
        register(connection, "known", filters.pop(0))
        functions += answers(connection, "select count(*) from duckdb_functions()")
    assert functions[0] == functions[1]
    assert [reference() is None for reference in references] == [True, False]
    del connection
    assert references[1]() is None


def test_a_stream_that_outlives_its_connection_fails_without_a_crash():
    connection = duckdb.connect(config={"threads": 1})
    register(connection, "known", holding(1))
    stream = connection.sql("from range(10000000) t(n) where not known(n)").to_arrow_reader(1000)
    del connection
    with pytest.raises(OSError, match="the connection is gone"):
        stream.read_all()


@pytest.mark.parametrize("name", ["known", "new"])
@pytest.mark.parametrize("fetched", [0, 3])
def test_a_pending_result_stays_and_the_call_is_refused(connection, name, fetched):
    register(connection, "known", holding(1))
    connection.execute("select n, known(n) from range(5000) t(n)")
    first = connection.fetchmany(fetched) if fetched else []
    with pytest.raises(duckdb.ResourceInUseException, match="result"):
        register(connection, name, holding(2))
    assert first + connection.fetchall() == [(n, n == 1) for n in range(5000)]
    register(connection, name, holding(2))
    assert answers(connection, f"select {name}(2)") == [True]


def test_the_result_of_a_finished_statement_stays(connection):
    connection.execute("create table t(n int); insert into t values (4), (5) returning n")
    register(connection, "known", holding(1))
    assert connection.fetchall() == [(4,), (5,)]


def test_dropping_and_rolling_back(connection):
    connection.execute("create table t(n int); begin; insert into t values (1)")
    register(connection, "known", holding(1))
    assert answers(connection, "select known(n) from t") == [True]
    for removal in ("rollback", "drop macro known"):
        connection.execute(removal)
        with pytest.raises(duckdb.CatalogException, match="known"):
            rows(connection, "select known(1)")
        register(connection, "known", holding(2))
        assert rows(connection, "select known(1), known(2), count(*) from t") == [(False, True, 0)]


def test_each_cursor_has_its_own_names(connection):
    register(connection, "known", holding(0))
    with connection.cursor() as cursor, pytest.raises(duckdb.CatalogException, match="known"):
        rows(cursor, "select known(0)")

    def members(cursor, key):
        with cursor:
            register(cursor, "known", holding(key))
            return answers(cursor, "select n from range(9000) t(n) where known(n)")

    with ThreadPoolExecutor(2) as pool:
        found = pool.map(members, [connection.cursor(), connection.cursor()], [1, 2])
        assert list(found) == [[1], [2]]
    assert answers(connection, "select n from range(3) t(n) where known(n)") == [0]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_database_file_is_left_as_it_was(tmp_path, read_only):
    path = tmp_path / "data.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("create table t as from range(3) t(n)")
    before = path.read_bytes()
    with duckdb.connect(path, read_only=read_only) as connection:
        register(connection, "known", holding(1))
        assert answers(connection, "select n from t where known(n)") == [1]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_name_is_only_ever_a_name(connection):
    connection.execute("create table t as select 1 as n")
    names = ['x"(a) as 1; drop table t; --', "select", "a.é", "a.É"]
    for key, name in enumerate(names):
        register(connection, name, holding(key))
    for key, name in enumerate(names):
        quoted = name.replace('"', '""')
        assert answers(connection, f'select range from t, range(5) where "{quoted}"(range)') == [
            key
        ]


@pytest.mark.parametrize("name", ["Contains", "+", "mine"])
def test_a_function_is_not_hidden(connection, name):
    connection.create_function("Mine", lambda n: n, ["INTEGER"], "INTEGER")
    with pytest.raises(ValueError, match="already has a function"):
        register(connection, name, holding(1))


def test_bad_arguments(connection, monkeypatch):
    known = holding(1)
    for arguments, error, words in [
        ((duckdb, "known", known), TypeError, "default_connection.*not module"),
        ((connection, known, "known"), TypeError, "name must be a str"),
        ((connection, "known", {1}), TypeError, "filter last, not set"),
        *(((connection, name, known), ValueError, "printable") for name in ("", "a\0", "\ud800")),
    ]:
        with pytest.raises(error, match=words):
            register(*arguments)
    for library in ("duckdb", "pyarrow"):
        with monkeypatch.context() as patch, pytest.raises(ImportError, match="'duckdb' extra"):
            patch.setitem(sys.modules, library, None)
            register(connection, "known", known)


def test_a_closed_filter_fails_the_query(connection):
    with holding(1) as known:
        register(connection, "known", known)
    with pytest.raises(duckdb.Error, match="BloomFilter is closed"):
        rows(connection, "select known(1)")


def test_the_wrong_family_of_keys_warns_once(connection):
    register(connection, "known", holding(17))
    with warnings.catch_warnings(record=True, action="default") as caught:
        connection.execute("set threads = 1")
        assert answers(connection, "select count_if(known('17')) from range(20000)") == [0]
    assert [(warning.category, warning.filename) for warning in caught] == [
        (bloomx.KeyTypeWarning, __file__)
    ]
    with pytest.raises(duckdb.Error, match="KeyTypeWarning"):  # the suite makes it an error
        rows(connection, "select known('17')")


@pytest.mark.parametrize("form", ["uuid", "uuid::uhugeint"])
def test_uuids_keep_the_tag_that_other_programs_schemes_go_by(database, form):
    lookup, key, asked = VectorLookup(), uuid.UUID(int=2**127 + 0xABCDEF), []
    lookup.ask(lambda keys, **options: asked.extend(keys.encoded()))
    vectors = database[0].sql(f"select '{key}'::{form}, {lookup.number_of('UUID')}")
    lookup.find(*vectors.to_arrow_table().columns)
    assert asked == encoded([key])


def test_types_are_settled_before_the_query_runs(database):
    query = "select n from range(5) t(n) where known(n) or known(n, uuid())"
    [(_, plan)] = rows(database[0], f"explain (format json) {query}")
    assert (plan.count("_find"), plan.count("_type")) == (2, 0)


def outline(declared):
    is_row = declared.id in ("struct", "tuple")
    return [outline(child) for _, child in declared.children] if is_row else declared.id


_TEXTS = st.text("aW ,()[]'\"\\é", min_size=1, max_size=5) | st.sampled_from(["WITH", "uuid"])
_LEAVES = st.sampled_from(["uuid", "timestamptz", "decimal(9, 2)", "json", "uuid[]", "bit"])
_EXPRESSIONS = st.recursive(
    (_LEAVES | _TEXTS.map(lambda text: "enum('{}', 'z')".format(text.replace("'", "''")))).map(
        "null::{}".format
    ),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(lambda row: f"row({', '.join(row)})")
        | st.tuples(_TEXTS.map(lambda text: text.replace("'", "''")), parts, parts).map(
            lambda row: "{{'{}': {}, 'z': {}}}".format(*row)
        )
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("registered", ["default"], indirect=True)
@settings(max_examples=100, derandomize=True, deadline=None)
@given(expression=_EXPRESSIONS)
def test_the_name_of_a_type_is_read_as_duckdb_means_it(registered, expression):
    relation = registered[0].sql(f"select {expression}")
    [name] = answers(registered[0], f"select typeof({expression})")
    assert outline(parse_type(name)) == outline(relation.types[0])


@pytest.mark.parametrize("name", ["try", "DATE"])
def test_a_name_that_the_parser_keeps_for_itself_is_refused(name):
    with pytest.raises(ValueError, match="choose another name"):
        bloomx.duckdb.register(duckdb.connect(), name, bloomx.BloomFilter(10))
