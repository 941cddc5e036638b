-- The whole catalog as one JSON value, in the shape of the domain's Catalog, but for check constraints.
-- A virtual table cannot be described without its module.
WITH tables AS MATERIALIZED (
    SELECT name, iif(sql LIKE 'CREATE VIRTUAL%', NULL, name) AS plain
    FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
)
SELECT json_object(
    'others', json((
        SELECT json_group_object(type || ' ' || name, sql) FROM sqlite_schema WHERE type IN ('view', 'trigger')
    )),
    'tables', json_group_array(json_object(
        'schema', 'main',
        'name', t.name,
        'is_visible', json('true'),
        'columns', json((
            SELECT json_group_array(json_object(
                'name', c.name,
                'kind', c.type,
                'is_nullable', json(iif(c."notnull" OR c.pk, 'false', 'true')),
                'default', c.dflt_value
            ))
            FROM pragma_table_xinfo(t.plain) c
        )),
        'constraints', json((
            SELECT json_group_array(json_object('kind', kind, 'columns', json(columns), 'references', target))
            FROM (
                SELECT 'primary_key' AS kind, json_group_array(c.name ORDER BY c.pk) AS columns, NULL AS target
                FROM pragma_table_xinfo(t.plain) c WHERE c.pk GROUP BY 1
                UNION ALL
                SELECT 'foreign_key', json_group_array(k."from"), k."table"
                FROM pragma_foreign_key_list(t.plain) k GROUP BY k.id
            )
        )),
        'indexes', json((
            SELECT json_group_array(json_object(
                'name', i.name,
                'columns', json((
                    SELECT json_group_array(coalesce(c.name, 'an expression') ORDER BY c.seqno)
                    FROM pragma_index_info(i.name) c
                )),
                'is_unique', json(iif(i."unique", 'true', 'false')),
                'is_primary', json(iif(i.origin = 'pk', 'true', 'false')),
                'is_partial', json(iif(i.partial, 'true', 'false'))
            ) ORDER BY i.name)
            FROM pragma_index_list(t.plain) i
        ))
    ) ORDER BY t.name)
)
FROM tables t
