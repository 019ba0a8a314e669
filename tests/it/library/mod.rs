mod geometry;
mod join;
mod matcher;
mod stream;
