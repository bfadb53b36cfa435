export {
  own, status, check, gc, uninstall,
  BinaryError, FencedError, HeldError, HelperError, NotFreeError, OptionError, OwnerdbError, SingletonError,
} from "./index.js";
