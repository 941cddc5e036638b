-- The whole catalog as one JSON value, in the shape of the domain's Catalog.
WITH spaces AS (
    SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
), relations AS (
    SELECT c.oid, c.relname, c.relkind, s.nspname FROM pg_class c JOIN spaces s ON s.oid = c.relnamespace
), others (name, definition) AS (
    SELECT 'view ' || oid::regclass, pg_get_viewdef(oid) FROM relations WHERE relkind IN ('v', 'm')
    UNION ALL
    SELECT 'type ' || enumtypid::regtype, string_agg(enumlabel, ',' ORDER BY enumsortorder) FROM pg_enum GROUP BY enumtypid
    UNION ALL
    SELECT 'trigger ' || tgname || ' on ' || tgrelid::regclass, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL
    SELECT 'extension ' || extname, extversion FROM pg_extension
    UNION ALL
    SELECT 'schema ' || nspname, '' FROM spaces
    UNION ALL
    SELECT 'function ' || p.oid::regprocedure, md5(p.prosrc) FROM pg_proc p JOIN spaces s ON s.oid = p.pronamespace
    WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = p.oid AND deptype = 'e')
)
SELECT json_build_object(
    'others', (SELECT coalesce(json_object_agg(name, coalesce(definition, '')), '{}') FROM others),
    'tables', coalesce(json_agg(json_build_object(
        'schema', t.nspname,
        'name', t.relname,
        'is_visible', pg_table_is_visible(t.oid),
        'columns', (
            SELECT coalesce(json_agg(json_build_object(
                'name', a.attname,
                'kind', format_type(a.atttypid, a.atttypmod),
                'is_nullable', NOT a.attnotnull,
                'default', pg_get_expr(d.adbin, d.adrelid)
            ) ORDER BY a.attnum), '[]')
            FROM pg_attribute a LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
            WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
        ),
        'constraints', (
            SELECT coalesce(json_agg(json_build_object(
                'kind', CASE c.contype WHEN 'p' THEN 'primary_key' WHEN 'f' THEN 'foreign_key' ELSE 'check' END,
                'columns', ARRAY(
                    SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND attnum = ANY (c.conkey) ORDER BY attname
                ),
                'references', (SELECT relname FROM pg_class WHERE oid = c.confrelid)
            ) ORDER BY c.conname), '[]')
            FROM pg_constraint c WHERE c.conrelid = t.oid AND c.contype IN ('p', 'f', 'c')
        ),
        'indexes', (
            SELECT coalesce(json_agg(json_build_object(
                'name', c.relname,
                'columns', ARRAY(
                    SELECT coalesce(a.attname::text, pg_get_indexdef(i.indexrelid, n, true))
                    FROM generate_series(1, i.indnkeyatts) n
                    LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (t.oid, i.indkey[n - 1])
                    ORDER BY n
                ),
                'is_unique', i.indisunique,
                'is_primary', i.indisprimary,
                'is_partial', i.indpred IS NOT NULL
            ) ORDER BY c.relname), '[]')
            FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE i.indrelid = t.oid AND i.indisvalid
        )
    ) ORDER BY t.nspname, t.relname), '[]')
)
FROM relations t WHERE t.relkind IN ('r', 'p', 'f')
