module github.com/ownerdb/ownerdb

go 1.26.0
