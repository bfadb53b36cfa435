package frameworks_test

import (
	"database/sql"
	"testing"
	"time"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	"entgo.io/ent/dialect/sql/schema"
	"entgo.io/ent/dialect/sql/sqlgraph"
	"entgo.io/ent/schema/field"
	"github.com/pocketbase/dbx"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/sqlitedialect"

	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

type Note struct {
	ID      int64  `bun:",pk,autoincrement"`
	Title   string `bun:",unique"`
	Created time.Time
}

func TestDbx(t *testing.T) {
	dbx.BuilderFuncMap["ownerdb"] = dbx.NewSqliteBuilder
	db, err := dbx.Open("ownerdb", newDSN(t))
	check(t, err)
	defer db.Close()

	_, err = db.CreateTable("note", map[string]string{"id": "INTEGER PRIMARY KEY", "title": "TEXT", "created": "DATETIME"}).Execute()
	check(t, err)
	note := Note{Title: "a", Created: time.Now()}
	check(t, db.Transactional(func(tx *dbx.Tx) error { return tx.Model(&note).Insert() }))
	var got Note
	check(t, db.Select().Model(note.ID, &got))
	if got.ID != 1 || got.Title != "a" || !got.Created.Equal(note.Created) {
		t.Errorf("got %+v", got)
	}
	_, err = db.TruncateTable("note").Execute() // the generic builder writes SQL that SQLite does not have
	check(t, err)
}

func TestBun(t *testing.T) {
	ctx := t.Context()
	db := bun.NewDB(readback.Open(t, "ownerdb", newDSN(t)), sqlitedialect.New())

	_, err := db.NewCreateTable().Model((*Note)(nil)).Exec(ctx)
	check(t, err)
	notes := []Note{{Title: "a", Created: time.Now().Truncate(time.Microsecond)}, {Title: "b"}}
	_, err = db.NewInsert().Model(&notes).Exec(ctx)
	check(t, err)
	var got []Note
	check(t, db.NewSelect().Model(&got).Order("id").Scan(ctx))
	if len(got) != 2 || notes[1].ID != 2 || got[1].Title != "b" || !got[0].Created.Equal(notes[0].Created) {
		t.Errorf("inserted %+v, got %+v", notes, got)
	}
}

// TestEnt makes the calls that a generated client makes on its driver.
func TestEnt(t *testing.T) {
	ctx := t.Context()
	db, err := sql.Open("ownerdb", newDSN(t)+"&_fk=1")
	check(t, err)
	driver := entsql.OpenDB(dialect.SQLite, db)
	defer driver.Close()

	id := &schema.Column{Name: "id", Type: field.TypeInt, Increment: true}
	notes := schema.NewTable("notes").AddPrimary(id).AddColumn(&schema.Column{Name: "title", Type: field.TypeString, Unique: true})
	migrate := func() {
		m, err := schema.NewMigrate(driver)
		check(t, err)
		check(t, m.Create(ctx, notes))
	}
	migrate()
	migrate() // reads the schema back
	notes.AddColumn(&schema.Column{Name: "created", Type: field.TypeTime, Nullable: true})
	migrate()

	now := time.Now()
	create := func() (any, error) {
		spec := sqlgraph.NewCreateSpec("notes", sqlgraph.NewFieldSpec("id", field.TypeInt))
		spec.SetField("title", field.TypeString, "a")
		spec.SetField("created", field.TypeTime, now)
		err := sqlgraph.CreateNode(ctx, driver, spec)
		return spec.ID.Value, err
	}
	first, err := create()
	check(t, err)
	if _, err := create(); !sqlgraph.IsUniqueConstraintError(err) {
		t.Errorf("a duplicate got %v", err)
	}
	var created time.Time
	check(t, db.QueryRow("SELECT created FROM notes WHERE id = ?", first).Scan(&created))
	if !created.Equal(now) {
		t.Errorf("got %v", created)
	}
}
