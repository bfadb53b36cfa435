"use strict";

const { own } = require("./claim.js");
const { check, gc, status, uninstall } = require("./commands.js");
const {
  BinaryError, FencedError, HeldError, HelperError, NotFreeError, OptionError, OwnerdbError, SingletonError,
} = require("./errors.js");

// Node finds the names for `import` by reading this statement, so it must stay a plain list.
module.exports = {
  own, status, check, gc, uninstall,
  BinaryError, FencedError, HeldError, HelperError, NotFreeError, OptionError, OwnerdbError, SingletonError,
};
