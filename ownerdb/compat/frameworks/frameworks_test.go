// Package frameworks_test runs the recipes of docs/frameworks.md.
package frameworks_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/golang-migrate/migrate/v4"
	migratesqlite "github.com/golang-migrate/migrate/v4/database/sqlite3"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

var check = readback.Check

// newDSN names a new database, which must have been owned by the end of the test.
func newDSN(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "app.db")
	t.Cleanup(func() {
		if _, err := os.Stat(path + "-owner"); err != nil {
			t.Errorf("the database was not opened by ownerdb: %v", err)
		}
	})
	return path + "?_owner=web"
}

type User struct {
	gorm.Model
	Name   string `gorm:"uniqueIndex"`
	Admin  bool
	Avatar []byte
	Pets   []Pet `gorm:"constraint:OnDelete:CASCADE"`
}

type Pet struct {
	ID, UserID uint
	Name       string
}

func TestGORM(t *testing.T) {
	dsn := newDSN(t)
	db, err := gorm.Open(sqlite.New(sqlite.Config{DriverName: "ownerdb", DSN: dsn}), &gorm.Config{TranslateError: true})
	check(t, err)
	db.Logger = logger.Discard
	pool, err := db.DB()
	check(t, err)
	defer pool.Close()

	check(t, db.AutoMigrate(&User{}, &Pet{}))
	ada := User{Name: "Ada", Admin: true, Avatar: []byte{1}, Pets: []Pet{{Name: "Rex"}, {Name: "Tom"}}}
	check(t, db.Create(&ada).Error)
	if err := db.Create(&User{Name: "Ada"}).Error; !errors.Is(err, gorm.ErrDuplicatedKey) {
		t.Errorf("a duplicate got %v", err)
	}
	check(t, db.Migrator().AlterColumn(&User{}, "Admin")) // copies the table and drops the old one
	check(t, db.AutoMigrate(&User{}, &Pet{}))
	undo := errors.New("undo")
	if err := db.Transaction(func(tx *gorm.DB) error { return errors.Join(tx.Delete(&ada).Error, undo) }); !errors.Is(err, undo) {
		t.Errorf("got %v", err)
	}

	var got User
	check(t, db.Preload("Pets").Where("created_at = ?", ada.CreatedAt).First(&got).Error)
	if got.ID != ada.ID || !got.Admin || len(got.Pets) != 2 || !got.CreatedAt.Equal(ada.CreatedAt) {
		t.Errorf("got %+v", got)
	}
}

func TestSqlx(t *testing.T) {
	dsn := newDSN(t)
	sqlx.BindDriver("ownerdb", sqlx.QUESTION)
	db, err := sqlx.Connect("ownerdb", dsn)
	check(t, err)
	defer db.Close()

	type event struct {
		Name string
		At   time.Time
	}
	now := time.Now()
	db.MustExec("CREATE TABLE events(name TEXT, at DATETIME)")
	_, err = db.NamedExec("INSERT INTO events(name, at) VALUES (:name, :at)", []event{{"a", now}, {"b", now}, {"c", now}})
	check(t, err)
	query, args, err := sqlx.In("SELECT * FROM events WHERE name IN (?) ORDER BY name", []string{"a", "c"})
	check(t, err)
	var got []event
	check(t, db.Select(&got, db.Rebind(query), args...))
	if len(got) != 2 || got[1].Name != "c" || !got[1].At.Equal(now) {
		t.Errorf("got %v", got)
	}
}

// The second migration rebuilds a parent table, which must not cost its children.
const (
	first = `CREATE TABLE users(id INTEGER PRIMARY KEY); CREATE TABLE pets(user REFERENCES users ON DELETE CASCADE);
INSERT INTO users VALUES (1); INSERT INTO pets VALUES (1);`
	second = `CREATE TABLE new_users(id INTEGER PRIMARY KEY, name TEXT NOT NULL); INSERT INTO new_users SELECT id, 'Ada' FROM users;
DROP TABLE users; ALTER TABLE new_users RENAME TO users;`
	undoSecond = "ALTER TABLE users DROP name;"
)

func expectMigrated(t *testing.T, db *sql.DB, down func() error) {
	t.Helper()
	const query = "SELECT name FROM users JOIN pets ON user = id"
	var name string
	check(t, db.QueryRow(query).Scan(&name))
	check(t, down())
	if err := db.QueryRow(query).Scan(&name); err == nil || name != "Ada" {
		t.Errorf("the name was %q, and after migrating down: %v", name, err)
	}
}

func TestGoose(t *testing.T) {
	ctx, db := t.Context(), readback.Open(t, "ownerdb", newDSN(t))
	migrations := fstest.MapFS{
		"1_first.sql":  {Data: []byte("-- +goose Up\n" + first)},
		"2_second.sql": {Data: []byte("-- +goose Up\n" + second + "\n-- +goose Down\n" + undoSecond)},
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, migrations)
	check(t, err)
	_, err = provider.Up(ctx)
	check(t, err)
	expectMigrated(t, db, func() error { _, err := provider.Down(ctx); return err })
}

func TestGolangMigrate(t *testing.T) {
	db := readback.Open(t, "ownerdb", newDSN(t))
	migrations := fstest.MapFS{
		"1_first.up.sql": {Data: []byte(first)}, "2_second.up.sql": {Data: []byte(second)}, "2_second.down.sql": {Data: []byte(undoSecond)},
	}
	source, err := iofs.New(migrations, ".")
	check(t, err)
	target, err := migratesqlite.WithInstance(db, &migratesqlite.Config{})
	check(t, err)
	m, err := migrate.NewWithInstance("iofs", source, "sqlite3", target)
	check(t, err)
	check(t, m.Up())
	expectMigrated(t, db, func() error { return m.Steps(-1) })
}
