# The native library finds these by their names.
-keep class vlmhost.Native { native <methods>; }
-keep interface vlmhost.Native$Sink { *; }
