//! Tables and queries in the map.

use testcraft_map::model::{Column, ProjectMap};

use super::{map, same, unknowns};

/// `!` is required, `*` is only in a model, and `..` is more than can be seen.
fn tables(map: &ProjectMap) -> Vec<String> {
    let column = |column: &Column| {
        let marks = [(column.is_required, "!"), (column.is_only_in_model, "*")]
            .map(|(holds, mark)| if holds { mark } else { "" });
        format!(
            "{}{}{} ",
            column.name,
            marks.concat(),
            column.references.as_ref().map(|table| format!(">{table}")).unwrap_or_default()
        )
    };
    let line = |table: &testcraft_map::model::Table| {
        format!(
            "{}: {}{}",
            table.name,
            table.columns.iter().map(column).collect::<String>(),
            if table.is_complete { "" } else { ".." }
        )
    };
    map.tables.iter().map(line).collect()
}

fn queries(map: &ProjectMap) -> Vec<String> {
    map.queries
        .iter()
        .map(|query| format!("{} {} {} {}", query.at.line, query.operation, query.table, query.columns.join(",")))
        .collect()
}

#[test]
fn sql_migrations_are_played_in_order() {
    let map = map(r#"
        --- db/V10__later.sql
        ALTER TABLE ONLY public.people ADD COLUMN age int, DROP COLUMN IF EXISTS note;
        ALTER TABLE people RENAME COLUMN mail TO email;
        DROP TABLE scratch;
        CREATE VIEW adults AS SELECT * FROM people;
        -- +goose Down
        DROP TABLE people;
        --- db/V9__first.sql
        CREATE TABLE IF NOT EXISTS users (id serial PRIMARY KEY, "mail" text NOT NULL, -- one; two
            note text DEFAULT 'a;b', price numeric(8, 2), UNIQUE (mail));
        CREATE TABLE posts (author int NOT NULL, FOREIGN KEY (author) REFERENCES users (id));
        CREATE TABLE scratch (id int);
        CREATE FUNCTION f() RETURNS void AS $body$ BEGIN; DROP TABLE posts; END $body$;
        ALTER TABLE users RENAME TO people;
        --- db/V9__first.down.sql
        DROP TABLE posts;"#);
    same(tables(&map), &["adults: ..", "people: id email! price age", "posts: author!>people"]);
}

#[test]
fn sql_in_code_gives_only_the_columns_that_are_certain() {
    let map = map(r#"
        --- a.py
        FIND = "SELECT id, lower(name) AS low FROM users WHERE email = %(email)s AND low > ?"
        db.execute(FIND)
        db.execute(text("select u.id, title from users u join posts as p on p.author = u.id"))
        db.execute(f"INSERT INTO posts (author, title) VALUES ({a}, :t) ON CONFLICT DO UPDATE SET title = 1")
        db.execute("UPDATE users SET name = ?, age = age + 1 WHERE id IN (1, 2)")
        db.execute("WITH old AS (SELECT extract(year FROM born) FROM users) DELETE FROM posts USING old")
        db.execute(f"SELECT * FROM {table}")
        db.execute("select name from sqlite_master")
        shell.execute("update the docs")
        helper("DELETE FROM notes WHERE age > " + age, "UPDATE failed")"#);
    let expected = [
        "2 select users email,id",
        "3 select posts author",
        "3 select users id",
        "4 insert posts author,title",
        "5 update users age,id,name",
        "6 delete posts",
        "6 select users",
        "10 delete notes",
    ];
    same(queries(&map), &expected);
    same(unknowns(&map), &["a.py:7 the table of this query is computed"]);
}

#[test]
fn knex() {
    let map = map("
        --- migrations/1_users.js
        exports.up = (knex) => knex.schema
          .createTable('users', (t) => { t.increments(); t.string('mail').notNullable(); t.timestamps(true, true); t.index('mail'); })
          .createTable('posts', (t) => { t.integer('author').references('users.id'); shared(t); });
        exports.down = (knex) => knex.schema.dropTable('users');
        --- migrations/2_more.ts
        export async function up(knex) { await knex.schema.alterTable('users', (t) => t.renameColumn('mail', 'email')); }
        --- service.ts
        import type { Knex } from 'knex';
        const TABLE = 'users';
        export class Users {
          constructor(private readonly store: Knex) {}
          find = (email) => this.store<User>(TABLE).where({ email }).first('id', 'created_at as since');
          add = (email) => this.store('users').insert({ email }).returning(['id']);
          posts = () => this.store.select('p.author', 'title').from('posts as p').join('users', 'users.id', 'p.author');
          count = () => this.store('users').count('* as n').orderBy('n');
        }");
    same(tables(&map), &["posts: author>users ..", "users: id email! created_at updated_at"]);
    same(
        queries(&map),
        &[
            "5 select users created_at,email,id",
            "6 insert users email,id",
            "7 select posts author",
            "7 select users",
            "8 select users",
        ],
    );
}

#[test]
fn alembic_goes_by_its_revisions_and_models_add_to_it() {
    let map = map(r#"
        --- versions/aaa.py
        revision, unused = 1, 2
        revision = "aaa"
        down_revision = "zzz"
        def upgrade():
            with op.batch_alter_table("users") as batch:
                batch.alter_column("mail", new_column_name="email")
        --- versions/zzz.py
        revision = "zzz"
        down_revision = None
        def upgrade():
            op.create_table("users", sa.Column("id", sa.Integer()), sa.Column("mail", sa.String(), nullable=False), sa.PrimaryKeyConstraint("id"))
        def downgrade():
            op.drop_table("users")
        --- work.py
        from sqlalchemy.orm import DeclarativeBase
        class Base(DeclarativeBase):
            id: Mapped[int] = mapped_column(primary_key=True)
        class User(Base):
            __tablename__ = "users"
            address: Mapped[str] = mapped_column("email")
            age: Mapped[int]
            posts: Mapped[list["Post"]] = relationship()
        session.scalars(select(User).where(User.address == "a").filter_by(id=1))
        session.add(User(age=3))
        session.query(User).delete()"#);
    same(tables(&map), &["users: id email! age*"]);
    same(queries(&map), &["9 select users email,id", "10 insert users age", "11 delete users"]);
}

#[test]
fn django_prisma_and_drizzle() {
    let map = map(r#"
        --- blog/models.py
        from django.db import models
        class Dated(models.Model):
            day = models.DateField()
            class Meta:
                abstract = True
        class Post(Dated):
            author = models.ForeignKey("auth.User", models.CASCADE)
        Post.objects.filter(author__name="a", day__gt=1).update(day=2)
        --- schema.prisma
        model Shop {
          id    Int    @id
          owner String @map("owner_name")
          next  Shop?
          @@map("shops")
        }
        --- schema.ts
        export const tags = pgTable('tags', { id: serial().primaryKey(), shownAs: text('shown_as').notNull() });"#);
    same(tables(&map), &["blog_post: id day author_id", "shops: id owner_name", "tags: id shown_as"]);
    same(queries(&map), &["8 update blog_post author_id,day"]);
}
