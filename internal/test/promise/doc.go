// Package promise holds the tests of the whole product: real processes, real signals, the real command line.
// docs/guarantees.md says which test holds which promise.
package promise
